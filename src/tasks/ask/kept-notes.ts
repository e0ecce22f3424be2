import { createHash } from "node:crypto";
import { z } from "zod";
import type { Context } from "../../context/gather.ts";
import type { Conversation } from "../../conversation/index.ts";
import { sha256 } from "../../core/digest.ts";
import { type Lazy, lazy } from "../../core/lazy.ts";
import { DAY_MS } from "../../core/limits.ts";
import { count, some } from "../../core/wording.ts";
import { pagedSchema } from "../../present/pages.ts";
import { MAX_NOTED_CHARS } from "../../runs/check-in.ts";
import type { Run } from "../../runs/run.ts";

/** For the digest of each finished part, the child that read it. */
const finishedSchema = z.record(z.string(), z.string()).catch({});

/**
 * The finished parts of a question that has no complete answer yet. Only ids are kept here: the notes are the
 * children's own replies, and go when raw content is pruned. A ledger that fails costs only the saving.
 */
export class KeptNotes {
  readonly #run: Run;
  readonly #key: Lazy<string>;
  readonly #earlier: Lazy<Record<string, string>>;
  /** The runtime of each part that was recalled. */
  readonly #recalled: string[] = [];
  #kept = 0;

  constructor(run: Run, conversation: Conversation, question: Context) {
    this.#run = run;
    // By the runtime that was asked for, so that a fallback does not make finished parts be paid for again.
    this.#key = lazy(async () => {
      const { models, agent } = run.services.settings;
      const asked = [run.workspace, await conversation.route(), models, agent, digestOf(question)];
      return `parts:${sha256(JSON.stringify([...asked, question.prompt]))}`;
    });
    this.#earlier = lazy(async () => finishedSchema.parse(await run.ledger?.values.get(await this.#key())));
  }

  /** How many parts earlier tries finished, which is nearly always none. */
  async count(): Promise<number> {
    return Object.keys(await this.#earlier().catch(() => ({}))).length;
  }

  recall(part: Context): Promise<string | undefined> {
    return this.#find(part).catch(() => undefined);
  }

  async keep(part: Context, child: Run, notes: string): Promise<void> {
    const { ledger, services } = this.#run;
    if (!ledger || notes.length > MAX_NOTED_CHARS) return;
    // A child's reply goes on record as it was streamed, which not every backend does in full.
    child.emit({ type: "reset" });
    child.emit({ type: "text", delta: notes });
    const add = (finished: unknown) => ({ ...finishedSchema.parse(finished), [digestOf(part)]: child.id });
    const keepMs = services.settings.ledger.retentionDays * DAY_MS;
    await ledger.values.update(await this.#key(), add, { keepMs }).then(
      () => this.#kept++,
      () => {},
    );
  }

  /** Forgets the parts if they are no longer needed, and gives what the user should know of them. */
  async end(isComplete: boolean): Promise<string[]> {
    const recalled = this.#recalled;
    const finished = this.#kept + recalled.length;
    if (isComplete) await this.#run.ledger?.values.update(await this.#key(), () => undefined).catch(() => {});
    return [
      recalled.length > 0 &&
        `Reused from an incomplete run of this question: ${count(recalled.length, "part")}, read by ${some([...new Set(recalled)])}.`,
      !isComplete &&
        finished > 0 &&
        `Ask the same again to pay only for what is missing. Kept: ${count(finished, "finished part")}.`,
    ].filter((notice) => notice !== false);
  }

  async #find(part: Context): Promise<string | undefined> {
    const id = (await this.#earlier())[digestOf(part)];
    const runs = this.#run.ledger?.runs;
    const child = id === undefined ? undefined : await runs?.get(id);
    // A run that is still going may yet be complete.
    if (!child?.parent || (await runs?.get(child.parent))?.status === "running") return undefined;
    const reply = await runs?.content(child, "result");
    if (reply === undefined) return undefined;
    const notes = pagedSchema.parse(JSON.parse(reply)).pages.join("");
    this.#recalled.push(child.runtime ?? "an unknown runtime");
    return notes;
  }
}

function digestOf({ blocks, media, manifest }: Context): string {
  const times = media.map(({ modifiedAt }) => modifiedAt);
  const hash = createHash("sha256").update(JSON.stringify([manifest.attached, times]));
  for (const { name, lines, text } of blocks)
    hash.update(JSON.stringify([name, lines, text.length])).update(text);
  return hash.digest("hex");
}
