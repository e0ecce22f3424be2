import { type Claim, readClaim } from "./claim.ts";

export interface Reading {
  claims: Claim[];
  /** How many findings the reply set out to give, usable or not. */
  attempted: number;
  /** Why `claims` cannot be taken for the whole review, if they cannot. */
  problem: string | undefined;
}

const MAX_FINDINGS = 500;
/** The list that was asked for, or any other list of objects. */
const LIST_START = /"findings"\s*:\s*\[|\[(?=\s*\{\s*"(?!findings")\w)/gi;
const FINDING_KEY = /\bseverity["'*]{0,2}\s*:|"(?:quote|snippet)"\s*:/gi;
/** Brackets are common in prose, so a bare empty list counts only as the whole reply. */
const EMPTY_LIST = /^(```\w*\s*)?\[\s*\](\s*```)?$/;
/** What follows a list in a real answer, but not in a sentence about one. */
const LIST_END = /^\s*(,\s*"|\}[ \t`]*(\r?\n|$))/;

/** Reads the findings out of a reply, wherever in it they are. It passes over the text once. */
export function readReply(text: string): Reading {
  const items: string[] = [];
  const problems: string[] = [];
  const starts = new RegExp(LIST_START);
  let [answered, strays, done] = [EMPTY_LIST.test(text.trim()), 0, 0];
  const countStrays = (end: number) => text.slice(done, end).match(FINDING_KEY)?.length ?? 0;
  for (let start = starts.exec(text); start; start = starts.exec(text)) {
    strays += countStrays(start.index);
    const end = splitList(text, starts.lastIndex, items);
    if (end === undefined) problems.push("Its list of findings is never closed.");
    done = starts.lastIndex = end ?? text.length;
    answered ||= items.length > 0 || LIST_END.test(text.slice(done, done + 200));
  }
  strays += countStrays(text.length);
  if (!answered) problems.push("It holds no JSON list of findings.");
  if (strays > 0) problems.push("It has findings outside the JSON list.");
  if (items.length > MAX_FINDINGS) problems.push(`It has over ${MAX_FINDINGS} findings.`);

  const claims: Claim[] = [];
  for (const [at, item] of items.slice(0, MAX_FINDINGS).entries()) {
    const claim = readClaim(item);
    if (typeof claim === "string") problems.push(`Finding ${at + 1} ${claim}.`);
    else claims.push(claim);
  }
  return { claims, attempted: items.length || Math.min(strays, 1), problem: problems[0] };
}

/** Adds each item's text to `items`, so that one bad item spoils no other. Gives the list's end, if it has one. */
function splitList(text: string, start: number, items: string[]): number | undefined {
  let [depth, itemStart] = [0, start];
  const take = (end: number) => {
    const item = text.slice(itemStart, end).trim();
    if (item !== "") items.push(item);
    itemStart = end + 1;
  };
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = closingQuote(text, at);
    else if (char === "{" || char === "[") depth++;
    else if (depth > 0 && (char === "}" || char === "]")) depth--;
    else if (depth === 0 && (char === "," || char === "]")) {
      take(at);
      if (char === "]") return at + 1;
    }
  }
  take(text.length);
  return undefined;
}

function closingQuote(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at;
}
