import type { Part } from "./parse.ts";
import { isOption, programOf, type Word } from "./word.ts";

/** For a rule that allows: the very words, with nothing before or between them. */
export function startsWith({ assignments, words }: Part, prefix: readonly string[]): boolean {
  const typed = [...assignments, ...words.slice(0, prefix.length).map(({ value }) => value)];
  return words.every(({ isKnown }) => isKnown) && prefix.every((wanted, at) => typed[at] === wanted);
}

/** For a rule that restricts: the program by any path, and options anywhere, as in `/bin/git -C x push`. */
export function amountsTo({ words: [name, ...args] }: Part, [program, ...rest]: readonly string[]): boolean {
  return programOf(name?.value) === programOf(program) && holds(args, rest, false);
}

/** Whether words that are not known yet could make it so. */
export function mightAmountTo(
  { words: [name, ...args] }: Part,
  [program, ...rest]: readonly string[],
): boolean {
  if (name === undefined) return false;
  // In `$HOME/bin/tool` only the folder is in doubt.
  if (!name.isKnown && !/\/[\w.-]+$/.test(name.value)) return true;
  return programOf(name.value) === programOf(program) && holds(args, rest, true);
}

function holds(args: Word[], wanted: readonly string[], unknownCounts: boolean): boolean {
  const isPossible = (word: Word) => unknownCounts && !word.isKnown;
  const options = wanted.filter((value) => value.startsWith("-"));
  if (!args.some(isPossible) && !options.every((option) => givesOption(args, option))) return false;

  const operands = wanted.filter((value) => !value.startsWith("-"));
  let mayBeValue = false;
  for (const word of args) {
    if (operands.length === 0 || isPossible(word)) return true;
    if (word.value === operands[0]) operands.shift();
    else if (!isOption(word) && !mayBeValue) return false;
    mayBeValue = isOption(word) && !word.value.includes("=");
  }
  return operands.length === 0;
}

/** `--force=yes` gives `--force`, and `-f -vr` gives `-rf`. */
function givesOption(args: Word[], option: string): boolean {
  const values = args.map(({ value }) => value);
  if (values.some((value) => value === option || value.startsWith(`${option}=`))) return true;
  const letters = values.filter((value) => /^-\w+$/.test(value)).join("");
  return !option.startsWith("--") && [...option].every((letter) => letters.includes(letter));
}
