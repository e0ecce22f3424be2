import { z } from "zod";
import type { ToolResult } from "../../../backends/backend.ts";
import type { Context, Survey } from "../../../context/gather.ts";
import { type LineRange, numberLines } from "../../../context/lines.ts";
import type { Manifest } from "../../../context/manifest.ts";
import type { Recipient } from "../../../conversation/index.ts";
import { sha256 } from "../../../core/digest.ts";
import { MIB } from "../../../core/limits.ts";
import { countLines, skipLines } from "../../../core/lines.ts";
import type { ShownLines, ShownRecord } from "../../../core/shown.ts";
import { fromByteString } from "../../../core/text.ts";
import { isNotebook } from "../../../formats/notebook.ts";
import type { Run } from "../../../runs/run.ts";
import { visibilityOf } from "../../../runs/visibility.ts";
import { nameKeyOf } from "./paths.ts";

/** Lines that a model read with a tool. */
export interface ViewedFile {
  path: string;
  lines: LineRange;
}

/** Past this, a text is read again if it is quoted, and counts only if its digest is the same. */
const MAX_KEPT_CHARS = 4 * MIB;
const MAX_COMPARED_CHARS = 100_000;
const MAX_MENTIONS = 10_000;
/** Of views and search hits, for later turns. */
const MAX_STORED_EXCERPTS = 10_000;

const HOW_TO_CITE = "Cite code as path:line or path:first-last.";
const NUMBERED = `Each line starts with its number and "| ", which are not in the file. ${HOW_TO_CITE}`;

/** A place as stack traces, logs and compilers write it, or a file in a diff. */
const MENTION =
  /(\.[a-z]\w{0,9}|file)(?::|#L|", line |:line | on line |\((?=\d+,\d+\)))(\d{1,9})|^\+\+\+ (.{1,400})/gm;

const viewSchema = z.object({
  path: z.string(),
  content: z.string(),
  start_line: z.number(),
  end_line: z.number(),
});
const contextLines = z.array(z.string()).optional();
const hitsSchema = z.array(
  z.object({
    file: z.string(),
    line_number: z.number(),
    line: z.string(),
    before: contextLines,
    after: contextLines,
  }),
);

/** All that a model has been shown of the workspace in one conversation: attached, viewed or found by a search. */
export class Shown {
  readonly prompt: string;
  readonly workspace: string | undefined;
  readonly viewed: ViewedFile[] = [];
  /** Why the model may have seen more than is known here. */
  gap: string | undefined;
  readonly #run: Run;
  readonly #byPath = new Map<string, ShownLines[]>();
  /** Files that were read for a message. One whose part fails is never shown. */
  readonly #read = new Map<string, ShownLines[]>();
  readonly #texts = new WeakMap<ShownLines, string>();
  readonly #mentions = new Set<string>();
  #keptChars = 0;
  #reread: { path: string; text?: string; digest?: string } | undefined;

  constructor(run: Run, prompt: string) {
    this.#run = run;
    this.prompt = prompt;
    this.workspace = run.workspace;
    this.#noteMentions(prompt);
  }

  /** The same survey, with a note taken of all that is read from it. */
  watching(survey: Survey): Survey {
    for (const { text } of survey.base.blocks) this.#noteMentions(text);
    return { ...survey, read: async (...which) => this.#noteRead(await survey.read(...which)) };
  }

  /** Takes up what the earlier turns showed. */
  recall({ shown, remembers, held }: Pick<Recipient, "shown" | "remembers" | "held">): void {
    for (const lines of shown?.files ?? []) this.#add(lines);
    for (const mention of shown?.mentions ?? []) this.#mentions.add(mention);
    this.gap ??= shown?.gap;
    if (shown || !remembers) return;
    this.gap ??= "not all that this session has read is on record";
    for (const { path, digest, lines = [] } of held)
      for (const range of lines) this.#add({ path, digest, ...range });
  }

  /** Notes the files that a message brings, itself or as notes on its parts. */
  addSent({ attached, unchanged = [] }: Pick<Manifest, "attached" | "unchanged">): void {
    for (const path of unchanged) for (const lines of this.#read.get(path) ?? []) this.#add(lines);
    for (const { path, media, lines: sent } of attached) {
      if (media) this.#mentions.add(nameKeyOf(path));
      for (const lines of this.#read.get(path)?.flatMap((read) => sentOf(read, sent)) ?? []) this.#add(lines);
    }
  }

  /** Notes the code in a tool's result, and gives the result with a number on each line of that. */
  addResult(result: ToolResult["result"]): ToolResult["result"] {
    if ("exit_code" in result) this.gap ??= "the model ran commands, which may have shown it more";
    const view = viewSchema.safeParse(result).data;
    if (view) {
      const { path, content, start_line: start, end_line: end } = view;
      this.viewed.push({ path, lines: { start, end } });
      this.#addExcerpt(path, start, content, start === 1 && end === result.total_lines);
      return { ...result, content: numberLines(content, start), format: NUMBERED };
    }
    const matches = hitsSchema.safeParse(result.matches).data?.map((hit) => {
      const { file, line_number: line, before = [], after = [] } = hit;
      const first = line - before.length;
      this.#addExcerpt(file, first, `${[...before, hit.line, ...after].join("\n")}\n`);
      const numbered = (texts: string[] | undefined, from: number) =>
        texts?.map((text, at) => `${from + at}| ${text}`);
      return { ...hit, before: numbered(hit.before, first), after: numbered(hit.after, line + 1) };
    });
    return matches?.length ? { ...result, matches, format: HOW_TO_CITE } : result;
  }

  /** For the session, with no text. */
  record(): ShownRecord {
    const all = [...this.#byPath.values()].flat();
    const dropped = new Set(all.filter(({ isExcerpt }) => isExcerpt).slice(MAX_STORED_EXCERPTS));
    const gap =
      this.gap ?? (dropped.size > 0 ? "this session has read more than is kept on record" : undefined);
    const mentions = [...this.#mentions].slice(0, MAX_MENTIONS);
    return { files: all.filter((lines) => !dropped.has(lines)), mentions, gap };
  }

  paths(): Iterable<string> {
    return this.#byPath.keys();
  }

  /** Whether the first and the last of these lines were shown. */
  has(path: string, { start, end }: LineRange): boolean {
    const shown = this.#byPath.get(path) ?? [];
    return [start, end].every((line) => shown.some((range) => range.start <= line && line <= range.end));
  }

  isWhole(path: string): boolean {
    return this.#byPath.get(path)?.some(({ isWhole }) => isWhole) ?? false;
  }

  /** Whether it went as a notebook's cells, whose lines are not the file's. */
  isCells(path: string): boolean {
    const isAttachedWhole = ({ isWhole, isExcerpt }: ShownLines) => isWhole && !isExcerpt;
    return isNotebook(path) && (this.#byPath.get(path)?.some(isAttachedWhole) ?? false);
  }

  /** Whether the question or its material names this place itself, as a stack trace, a log or a diff does. */
  mentions(path: string, { start }: LineRange): boolean {
    const name = nameKeyOf(path);
    return this.#mentions.has(name) || this.#mentions.has(`${name}:${start}`);
  }

  /** What was shown of these lines, in every version. Nothing if some of it cannot be had, or it is very long. */
  async textOf(path: string, wanted: LineRange): Promise<string | undefined> {
    const shown = (this.#byPath.get(path) ?? []).filter((lines) => overlapOf(lines, wanted));
    let found = "";
    for (const lines of shown.sort((a, b) => a.start - b.start)) {
      const text = this.#texts.get(lines) ?? (await this.#readAgain(lines));
      if (text === undefined) return undefined;
      found += `${cut(text, lines.start, wanted)}\n`;
      if (found.length > MAX_COMPARED_CHARS) return undefined;
    }
    return found;
  }

  #noteRead(context: Context): Context {
    const digests = new Map(context.manifest.attached.map(({ path, digest }) => [path, digest]));
    for (const path of digests.keys()) this.#read.set(path, []);
    for (const { kind, name: path, lines, text } of context.blocks) {
      const digest = digests.get(path);
      if (kind !== "file" || !digest) continue;
      const range = lines ?? { start: 1, end: countLines(text), isWhole: true };
      this.#read.get(path)?.push(this.#keep({ path, digest, ...range }, text));
    }
    return context;
  }

  #addExcerpt(path: string, start: number, text: string, isWhole = false): void {
    const range = { start, end: start + countLines(text) - 1, ...(isWhole && { isWhole }) };
    this.#add(this.#keep({ path, digest: excerptDigest(text), isExcerpt: true, ...range }, text));
  }

  #keep(lines: ShownLines, text: string): ShownLines {
    this.#noteMentions(text);
    this.#keptChars += text.length;
    if (this.#keptChars <= MAX_KEPT_CHARS) this.#texts.set(lines, text);
    return lines;
  }

  #add(lines: ShownLines): void {
    const known = this.#byPath.get(lines.path) ?? [];
    const same = known.findIndex(
      (one) => one.start === lines.start && one.end === lines.end && one.digest === lines.digest,
    );
    if (same === -1) known.push(lines);
    else if (this.#texts.has(lines)) known[same] = lines;
    this.#byPath.set(lines.path, known);
  }

  #noteMentions(text: string): void {
    for (const { 1: ending, 2: line, 3: diffed, index } of text.matchAll(MENTION)) {
      if (this.#mentions.size >= MAX_MENTIONS) return;
      const name = nameKeyOf(diffed?.split("\t")[0] ?? text.slice(Math.max(0, index - 100), index) + ending);
      // A copy, since a slice would keep the whole text in memory.
      this.#mentions.add(Buffer.from(diffed ? name : `${name}:${line}`).toString());
    }
  }

  /** From the disk, if the model may still see the file and it still has what was shown. */
  async #readAgain(lines: ShownLines): Promise<string | undefined> {
    const { path } = lines;
    if (this.#reread?.path !== path) {
      const text = await visibleText(path, this.#run).catch(() => undefined);
      this.#reread = { path, text, digest: text && sha256(text) };
    }
    const { text, digest } = this.#reread;
    const part = cut(text ?? "", 1, lines);
    return (lines.isExcerpt ? excerptDigest(part) : digest) === lines.digest ? part : undefined;
  }
}

async function visibleText(path: string, run: Run): Promise<string | undefined> {
  const { workspace: root, services } = run;
  if (!root) return undefined;
  const { reach, viewOf } = await import("../../../executor/look/scope.ts");
  const [visibility, secrets] = [await visibilityOf(run, root), await services.secrets(run)];
  const scope = { root, visibility, secrets, system: services.system };
  return fromByteString((await viewOf(await reach(path, scope), scope)).byteString);
}

/** Some parts of a long file may have failed. */
function sentOf(read: ShownLines, sent: readonly LineRange[] | undefined): ShownLines[] {
  if (!sent || sent.some(({ start, end }) => start <= read.start && read.end <= end)) return [read];
  const parts = sent.flatMap((range) => overlapOf(range, read) ?? []);
  return parts.map((range) => ({ path: read.path, digest: read.digest, ...range }));
}

/** The wanted lines of a text whose first line has the number `first`. */
function cut(text: string, first: number, { start, end }: LineRange): string {
  const from = skipLines(text, start - first);
  return text.slice(from, skipLines(text, end - Math.max(start, first) + 1, from));
}

function overlapOf(a: LineRange, b: LineRange): LineRange | undefined {
  const [start, end] = [Math.max(a.start, b.start), Math.min(a.end, b.end)];
  return start <= end ? { start, end } : undefined;
}

/** A search gives lines without their endings. */
function excerptDigest(text: string): string {
  return sha256(text.replaceAll("\r", "").trimEnd()).slice(0, 16);
}
