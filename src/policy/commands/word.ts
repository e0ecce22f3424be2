import { folded } from "../names.ts";

/** One word of a command, with its quotes removed. */
export interface Word {
  value: string;
  /** False when the shell will expand it, so that `value` is only how it was written. */
  isKnown: boolean;
}

/** Words that only exist once the command runs, such as those that xargs reads. */
export const UNKNOWN: Word = { value: "…", isKnown: false };

/** `git`, for `/usr/bin/git` and for `GIT.EXE` too. */
export function programOf(typed = ""): string {
  return folded(typed.split(/[\\/]/).at(-1) ?? "").replace(/\.(exe|cmd|bat)$/, "");
}

export function isOption({ value }: Word): boolean {
  return value.startsWith("-");
}
