import { excerpt } from "../../core/wording.ts";

/** A model with no way out is more likely to cheat. */
export const WAY_OUT =
  "If you cannot do the task honestly, stop, and end your reply with a line that starts with UNFINISHED: and says why. That is a good answer, and getting round the tests is not.";

const MARKED = /^\W*UNFINISHED\W*:\W*(?!(?:none|no|nothing|n\/a)\W*$)(\w.*)/m;

// The same in the agent's own words, sentence by sentence.
const GAVE_UP = /\bI(?:'ve|'m| have| am| had to| must)? (?:g[ai]ve|given|giving) up\b|^giving up\b/i;
const COULD_NOT =
  /(?:\bI(?: could| can| did| have)(?: ?not|n?'t)|(?:^|\bI(?: was| am|'m) )(?:unable|not able) to|\bI wasn't able to|\bI failed to) (?:finish|complete|fix|solve|resolve|implement)/i;
const IS_BESIDE_THE_POINT = /\b(?:so|but) I (?:fixed|made|did|changed|used)|\b(?:instead|unrelated|other)\b/i;

/** Why the agent did not finish, if its reply says that it did not. */
export function unfinishedIn(reply: string): string | undefined {
  const admits = (sentence: string) =>
    (GAVE_UP.test(sentence) || COULD_NOT.test(sentence)) && !IS_BESIDE_THE_POINT.test(sentence);
  const sentences = reply.replaceAll("’", "'").split(/(?<=[.!?])\s+|\n/);
  const why = MARKED.exec(reply)?.[1] ?? sentences.find(admits);
  return why && excerpt(why, 300);
}
