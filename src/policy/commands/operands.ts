import type { Access } from "../protected.ts";
import { isOption, programOf, type Word } from "./word.ts";

export interface FileUse {
  target: Word;
  access: Access;
}

/** What we know of how programs treat their words. */
interface Habit {
  programs: RegExp;
  /** None of its words is a file. */
  takesText?: true;
  /** Its first operand is a pattern or a script, unless an option gives that. */
  patternFirst?: true;
  /** Options whose value is not a file. */
  textOptions?: RegExp;
  changes?: "all" | "last";
  /** It changes its files only when given this option. */
  inPlace?: RegExp;
}

const HABITS: readonly Habit[] = [
  { programs: /^(echo|printf|export|eval|trap)$/, takesText: true },
  { programs: /^(rm|rmdir|unlink|shred|mv|tee|touch|truncate|mkdir|chmod|chown)$/, changes: "all" },
  { programs: /^(cp|ln|install|rsync)$/, changes: "last" },
  { programs: /^([ef]?grep|rg|ag)$/, patternFirst: true, textOptions: /^(-[ABCmegt]|--(glob|regexp))$/ },
  {
    programs: /^sed$/,
    patternFirst: true,
    textOptions: /^(-[nEr]*e|--expression)$/,
    inPlace: /^(-\w*i|--in-place)/,
  },
  { programs: /^(awk|jq|yq)$/, patternFirst: true },
  { programs: /^find$/, textOptions: /^-i?(name|path|wholename|regex)$/ },
  { programs: /^git$/, textOptions: /^(-a?m|--message)$/ },
  { programs: /^tree$/, textOptions: /^-I$/ },
  { programs: /^node$/, textOptions: /^-[ep]$/ },
  { programs: /^((ba|da|z)?sh|python3?)$/, textOptions: /^-\w*c$/ },
];
const EXCLUDES = /^--(exclude|ignore)(-dir|-pattern)?$/;
const GIVES_PATTERN = /^(-[a-zA-Z]*f$|-e|--(file|regexp|expression)(=|$))/;
// `--env-file=.env`, `if=.env`, `@.env` and `HEAD:.env`, but not a URL.
const LABELLED = /^([-\w]*)[=@:]@?(?!\/\/)(.+)$/;

/** The words of a simple command that may name files. Any word may, unless we know that it does not. */
export function fileUsesOf([name, ...args]: Word[]): FileUse[] {
  const program = programOf(name?.value);
  const habit = HABITS.find(({ programs }) => programs.test(program));
  if (habit?.takesText) return [];
  const has = (option: RegExp | undefined) => args.some(({ value }) => option?.test(value));
  const isText = (option = "") => EXCLUDES.test(option) || habit?.textOptions?.test(option);
  // The empty word of macOS's `sed -i ''` is no pattern, but that of `grep ''` is.
  const words = args.filter(
    ({ value }, at) => !isText(args[at - 1]?.value) && !(habit?.inPlace && value === ""),
  );

  const hasPattern = habit?.patternFirst && !has(GIVES_PATTERN) && !(habit.inPlace && has(habit.textOptions));
  const operands = words.filter((word) => !isOption(word)).slice(hasPattern ? 1 : 0);
  const changes = has(habit?.inPlace) ? "all" : habit?.changes;
  const uses = operands.map((target, at): FileUse => {
    const isChanged = changes === "all" || (changes === "last" && at === operands.length - 1);
    return { target, access: isChanged ? "write" : "read" };
  });
  for (const word of [...operands, ...words.filter(isOption)]) {
    const [, label, value] = LABELLED.exec(word.value) ?? [];
    const access = program === "dd" && label === "of" ? "write" : "read";
    if (value && !isText(label)) uses.push({ target: { ...word, value }, access });
  }
  return uses;
}
