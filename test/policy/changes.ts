import { createHash } from "node:crypto";

export function version(content, { kind = "file", mode = 0o644 } = {}) {
  const bytes = Buffer.from(content);
  return { kind, mode, bytes, digest: createHash("sha256").update(bytes).digest("hex") };
}

/** Each side is text, a version, or null. */
export function change(path, before, after) {
  const side = (given) => (typeof given === "string" ? version(given) : given);
  return { path, before: side(before), after: side(after) };
}
