import type { Environment } from "../core/host.ts";
import { mapLines } from "../core/lines.ts";
import { printable } from "./terminal.ts";

const BOLD = 1;
/** By a line's first character: green, red and cyan. */
const COLOURS: Record<string, number> = { "+": 32, "-": 31, "@": 36 };

/** A diff for a terminal. Its own control codes are taken out before ours go in. */
export function colourDiff(diff: string, { NO_COLOR, TERM }: Environment): string {
  const plain = printable(diff, { isTTY: true });
  if (NO_COLOR || TERM === "dumb") return plain;
  let isHeader = false;
  return mapLines(plain, (line) => {
    isHeader = line.startsWith("diff ") || (isHeader && !line.startsWith("@@"));
    const code = isHeader ? BOLD : COLOURS[line.charAt(0)];
    return code ? line.replace(/^[^\n]*/, `\x1b[${code}m$&\x1b[0m`) : line;
  });
}
