import type { ReplaceAction, WriteAction } from "../../../core/actions.ts";
import { type ErrorCode, GravlockError, toGravlockError } from "../../../core/errors.ts";
import { decodeText } from "../../../core/text.ts";
import { callFor, EDIT_DIALECT } from "../../../dialects/antigravity-2026-09.ts";
import type { Span } from "../../../executor/edit/line-map.ts";
import { occurrences } from "../../../executor/edit/occurrences.ts";
import { flatten } from "../../../executor/lines.ts";
import type { EditBlock } from "../../../formats/edit-blocks/index.ts";
import type { Gate } from "../../../gate/gate.ts";
import type { RunScope } from "../../../gate/scope.ts";
import { judge } from "../../../policy/index.ts";
import { confine } from "../../../workspace/confine.ts";
import { actionFor, chooseParts, DraftFile } from "./draft-file.ts";

/** An accepted edit. Replacing `old` with `new`, edit after edit, gives just the text that is stored. */
export interface ProposedEdit {
  path: string;
  /** The lines of `old`, once the edits before this one are made. Null for a new file. */
  lines: { first: number; last: number } | null;
  old: string;
  new: string;
  /** False if `old` occurs elsewhere too, and the text that would tell them apart is secret. */
  unique: boolean;
}

export interface RefusedEdit {
  block: EditBlock;
  code: ErrorCode;
  reason: string;
}

/** `dropped` says why a harmless block was left out. */
export type ValidatedBlock = { block: EditBlock; remarks: string } & (
  | { edit: ProposedEdit }
  | { dropped: string }
  | RefusedEdit
);

/** Takes a run's blocks through the gate, in order. */
export class EditValidator {
  readonly #gate: Gate;
  readonly #scope: RunScope;
  readonly #files = new Map<string, DraftFile>();
  readonly #accepted = new Set<string>();

  constructor(gate: Gate, scope: RunScope) {
    this.#gate = gate;
    this.#scope = scope;
  }

  async validate(block: EditBlock): Promise<ValidatedBlock> {
    const file = this.#open(block.path);
    let remarks = "";
    let key: string;
    let planned: ReturnType<typeof actionFor>;
    try {
      const reading = chooseParts(block, file);
      remarks = reading.after;
      if (!file) return { ...(await this.#refuse(block)), remarks };
      const place = reading.old && (file.originOf(reading.old, block.hint) ?? block.hint);
      key = JSON.stringify([file.path, place, reading.old, reading.new]);
      if (this.#accepted.has(key)) return { block, remarks, dropped: "repeated an earlier one" };
      planned = actionFor(reading, block, file);
      if (file.version && reading.old === reading.new) return { block, remarks, dropped: "changed nothing" };
    } catch (error) {
      return { ...(await this.#refuse(block, toGravlockError(error))), remarks };
    }
    const { action, span } = planned;
    const { code, message = "", before } = await this.#send({ ...action, path: block.path });
    if (code) return { block, remarks, code, reason: message };
    if (before !== (file.version?.digest ?? null))
      throw new GravlockError("conflict", `${file.path} changed while it was being checked.`, "Ask again.");
    this.#accepted.add(key);
    const { text, map } = file;
    const isNew = file.version === null;
    file.advance(span, this.#gate.versionAt(confine(this.#scope.workspace, file.path)));
    if (action.kind === "write") {
      const lines = isNew ? null : { first: 1, last: 1 };
      return { block, remarks, edit: { path: file.path, lines, old: "", new: file.text, unique: true } };
    }
    const real = { start: map.realOffset(span.start), end: map.realOffset(span.end) };
    return { block, remarks, edit: await this.#shown(file, text, real) };
  }

  isInFile(path: string, text: string): boolean {
    return this.#open(path)?.holds(text) ?? false;
  }

  /** Unset for a file that the gate is bound to refuse, so that no reason of ours tells what it holds. */
  #open(typed: string): DraftFile | undefined {
    const { workspace, policy } = this.#scope;
    try {
      const target = confine(workspace, typed);
      const path = target.relative;
      if (judge(policy, { kind: "edit", path }).verdict === "deny") return undefined;
      const encoding = this.#scope.visibility.encodingOf(path);
      const file = this.#files.get(path) ?? new DraftFile(path, this.#gate.versionAt(target), encoding);
      if (file.version && file.text === "" && !decodeText(file.version.bytes, encoding)) return undefined;
      this.#files.set(path, file);
      return file;
    } catch {
      return undefined;
    }
  }

  /** Puts a refusal on record: ours, or else the gate's own of a file that could not be opened. */
  async #refuse(block: EditBlock, ours?: GravlockError): Promise<RefusedEdit> {
    const { path, raw } = block;
    // A block never occurs in the file that it is about to change, so this call cannot go through.
    const handled = await this.#send({ kind: "replace", path, expected: raw, replacement: raw }, ours);
    return {
      block,
      code: ours?.code ?? handled.code ?? "bad_reply",
      reason: ours?.message ?? handled.message ?? "",
    };
  }

  #send(action: ReplaceAction | WriteAction, refusal?: GravlockError) {
    const admit = () => {
      if (refusal) throw refusal;
    };
    return this.#gate.handle(callFor(action), { dialect: EDIT_DIALECT, admit });
  }

  /** The edit that turned `before` into the file's text, in its real line endings. */
  async #shown(file: DraftFile, before: string, span: Span): Promise<ProposedEdit> {
    const wide = occursOnce(before, span) ? span : widen(before, span, await this.#showable(file));
    const { start, end } = wide ?? span;
    const lineAt = (offset: number) => before.slice(0, offset).split("\n").length;
    return {
      path: file.path,
      lines: { first: lineAt(start), last: lineAt(end - 1) },
      old: before.slice(start, end),
      new: file.text.slice(start, end + file.text.length - before.length),
      unique: wide !== undefined,
    };
  }

  /** Secrets are sought in the original, since an edit may have taken away the name that gives one away. */
  async #showable({ path, original }: DraftFile): Promise<(line: string) => boolean> {
    const { secrets, policy } = this.#scope;
    if (secrets.withholds(path) || judge(policy, { kind: "read", path }).verdict !== "allow")
      return () => false;
    const masked = flatten((await secrets.redact(original.flat, path)).text).split("\n");
    const lines = original.flat.split("\n");
    const plain = new Set(lines.filter((line, at) => line === masked[at]));
    // A line that an edit has touched may still hold the secret that it had.
    return plain.size === new Set(lines).size ? () => true : (line) => plain.has(line);
  }
}

/**
 * `span` with enough of the lines around it to occur only once in `text`, or `undefined` if that would take
 * a line which may not be shown. It grows by twice as much each round, so repetitive text takes few.
 */
function widen(text: string, span: Span, mayShow: (line: string) => boolean): Span | undefined {
  let { start, end } = span;
  for (let lines = 1; !occursOnce(text, { start, end }); lines *= 2) {
    const length = end - start;
    for (let taken = 0; taken < lines && start > 0; taken++) {
      const above = start === 1 ? 0 : text.lastIndexOf("\n", start - 2) + 1;
      if (!mayShow(text.slice(above, lineEnd(text, above)))) break;
      start = above;
    }
    for (let taken = 0; taken < lines && end < text.length; taken++) {
      const from = end + (/^\r?\n/.exec(text.slice(end, end + 2))?.[0].length ?? 0);
      const below = lineEnd(text, from);
      if (!mayShow(text.slice(text.lastIndexOf("\n", from - 1) + 1, below))) break;
      end = below;
    }
    if (end - start === length) return undefined;
  }
  return { start, end };
}

function occursOnce(text: string, { start, end }: Span): boolean {
  const [, second] = occurrences(text, text.slice(start, end));
  return second === undefined;
}

/** Just before the line's ending, of either kind. */
function lineEnd(text: string, from: number): number {
  const at = text.indexOf("\n", from);
  if (at === -1) return text.length;
  return at > from && text[at - 1] === "\r" ? at - 1 : at;
}
