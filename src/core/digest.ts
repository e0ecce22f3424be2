import { hash, randomBytes } from "node:crypto";

export function sha256(content: string | Uint8Array): string {
  return hash("sha256", content);
}

/** An id that cannot be guessed, as lower-case hex: safe in a file name, a URL and an argument list. */
export function randomId(bytes = 8): string {
  return randomBytes(bytes).toString("hex");
}
