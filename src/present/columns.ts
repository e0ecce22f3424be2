import { stripVTControlCharacters } from "node:util";

/** Rows with their columns lined up. Each row is one line, whatever its cells hold. */
export function columns(rows: readonly (readonly string[])[], indent = ""): string {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths: number[] = [];
  for (const row of cells)
    for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  const line = (row: string[]) =>
    row.map((cell, at) => (at < row.length - 1 ? cell.padEnd(widths[at] ?? 0) : cell));
  return cells.map((row) => (indent + line(row).join("  ")).trimEnd()).join("\n");
}

/** Text from an agent, made unable to pass as more lines of ours. */
export function oneLine(text: string, most = Number.POSITIVE_INFINITY): string {
  const line = stripVTControlCharacters(text)
    .replace(/\p{Cc}+/gu, " ")
    .trim();
  return line.length > most ? `${line.slice(0, most)}…` : line;
}

/** An ISO time as the person's clock showed it. */
export function localTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000)
    .toISOString()
    .slice(0, 19)
    .replace("T", " ");
}
