import { stripVTControlCharacters } from "node:util";
import { count } from "../../core/wording.ts";
import { type AnnotatedRun, type Annotation, locationOf } from "./annotations.ts";
import { defuse } from "./defuse.ts";

// Backslashes would not do here: GitHub finds @mentions and #references in the rendered text, and skips only code.
// So each word that is not plainly prose is set as code.

/** Code that the writer marked counts as one word. */
const WORD = /(?:`[^`]+`|\S)+/g;
/** The punctuation around a word is no part of it, but a call's brackets are. */
const WORD_PARTS = /^(["'(]*)([^(`]+\([^`]*\)|.*?)([.,;:?!%"')]{0,4})$/s;
const PLAIN = /^(?!.*www\.)(?:[a-z\d\P{ASCII}][a-z\d\P{ASCII}'.,-]*)?$/iu;
const HAS_CODE_BLOCK = /^(?:[ \t]|```)/m;

/** For a comment on a pull request, or a job's summary. Past `maxBytes` it only counts the annotations. */
export function toMarkdown(run: AnnotatedRun, maxBytes = Number.POSITIVE_INFINITY): string {
  const notices = run.notices.map((notice) => `- ⚠️ ${sentence(notice)}`).join("\n");
  const head = [`## gravlock ${run.task}`, sentence(run.headline), notices].filter(Boolean).join("\n\n");
  const sections = [head, ...run.annotations.map(section)].map(defuse);
  let bytes = 0;
  const shown = sections.filter((text, at) => {
    bytes += Buffer.byteLength(`${text}\n\n`);
    return at === 0 || bytes <= maxBytes;
  });
  const left = sections.length - shown.length;
  if (left > 0) shown.push(`There is no room here for ${count(left, "more annotation")}. The log has all.`);
  return `${shown.join("\n\n")}\n`;
}

/** Someone else's text, with no HTML, image, link or mention left in force. */
export function inertMarkdown(text: string): string {
  const lines = linesOf(text);
  if (HAS_CODE_BLOCK.test(lines.join("\n"))) return codeBlock(text);
  return lines.map(sentence).filter(Boolean).join("\n\n");
}

function section(annotation: Annotation): string {
  const { title, message, quote, path } = annotation;
  const heading = `### ${title}${path ? ` in ${codeSpan(linesOf(locationOf(annotation)).join(" "))}` : ""}`;
  return [heading, inertMarkdown(message), quote && codeBlock(quote)].filter(Boolean).join("\n\n");
}

function sentence(text: string): string {
  const words = linesOf(text).join(" ").match(WORD) ?? [];
  return words.map(inertWord).join(" ");
}

function inertWord(word: string): string {
  const [, before = "", core = "", after = ""] = WORD_PARTS.exec(word) ?? [];
  return PLAIN.test(core) ? word : before + codeSpan(core.replace(/^`([^`]+)`$/, "$1")) + after;
}

function codeSpan(code: string): string {
  const ticks = ticksAround(code, 1);
  return ticks.length > 1 ? `${ticks} ${code} ${ticks}` : ticks + code + ticks;
}

function codeBlock(code: string): string {
  const lines = linesOf(code);
  const fence = ticksAround(lines.join("\n"), 3);
  return [fence, ...lines, fence].join("\n");
}

/** More backticks than the code has in a row. */
function ticksAround(code: string, least: number): string {
  const runs: string[] = code.match(/`+/g) ?? [];
  return "`".repeat(runs.reduce((most, { length }) => Math.max(most, length + 1), least));
}

function linesOf(text: string): string[] {
  return stripVTControlCharacters(text)
    .split(/\r\n?|\n/)
    .map((line) => line.replace(/(?!\t)[\p{Cc}\p{Zl}\p{Zp}]/gu, " "));
}
