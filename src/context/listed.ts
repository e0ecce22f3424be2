import { some } from "../core/wording.ts";

const MAX_ITEM_CHARS = 160;

/** The first few of some names, on one line of bounded length. */
export function listed(names: readonly string[]): string {
  const shortened = (name: string) =>
    name.length > MAX_ITEM_CHARS ? `…${name.slice(-MAX_ITEM_CHARS)}` : name;
  return printable(some(names.map(shortened)));
}

/** A file's name can hold a line break or a terminal's escape codes. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`);
}
