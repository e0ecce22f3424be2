import { join } from "node:path";
import type { Host } from "../core/host.ts";

/** One of Windows' own programs. By its bare name, Windows would take it from the repository we stand in. */
export function windowsProgram({ env }: Host, name: string): string {
  return join(env.SystemRoot ?? "C:\\Windows", "System32", name);
}
