import { TRAITS } from "../../backends/traits.ts";
import { Diffs } from "../../changes/diffs.ts";
import { mergeInto } from "../../changes/merge.ts";
import type { Context } from "../../context/gather.ts";
import type { FileChange } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { DAY_MS } from "../../core/limits.ts";
import type { BackendName } from "../../core/runtime.ts";
import { count, excerpt, listed, some } from "../../core/wording.ts";
import type { RunScope } from "../../gate/scope.ts";
import type { EarlierRun } from "./earlier.ts";

const MAX_TASKS = 10;
const MAX_TASK_CHARS = 20_000;
const MAX_DIFF_CHARS = 100_000;
const MAX_NAMED_FILES = 200;
const KEEP_CLAIM_MS = 365 * DAY_MS;

/** How one agent takes up an earlier run: what its stage starts with, what it is told, and what it still owes. */
export class FollowUp {
  /** The earlier edits that fit the workspace as it is now. */
  readonly files: readonly FileChange[];
  /** The others, as they were made. The agent gets the user's version of these files. */
  readonly #overlapping: readonly FileChange[];
  readonly #earlier: EarlierRun;
  readonly #scope: RunScope;

  static async of(earlier: EarlierRun, scope: RunScope): Promise<FollowUp> {
    const { edits } = earlier;
    const { files, conflicts } = await mergeInto(scope.workspace, edits, {
      platform: scope.system.host.platform,
      encodingOf: (path) => scope.visibility.encodingOf(path),
    });
    const paths = new Set(conflicts.map(({ path }) => path));
    if (paths.size > 0)
      scope.notify(
        `Your edits overlap the earlier change in ${listed([...paths])}, so the agent was asked to make that part again.`,
      );
    const overlapping = edits.filter(({ path }) => paths.has(path));
    return new FollowUp(earlier, scope, files, overlapping);
  }

  private constructor(earlier: EarlierRun, scope: RunScope, files: FileChange[], overlapping: FileChange[]) {
    this.#earlier = earlier;
    this.#scope = scope;
    this.files = files;
    this.#overlapping = overlapping;
  }

  /** The earlier session, if one of these backends can go on with it. */
  async claimSession(backends: readonly BackendName[]): Promise<string | undefined> {
    const { run, isCutOff } = this.#earlier;
    const { ledger, workspace } = this.#scope;
    const session =
      run.kind === "delegate" && run.session ? await ledger.sessions.get(run.session) : undefined;
    if (session?.workspace !== workspace || !backends.includes(session.backend)) return undefined;
    // Only a CLI keeps a turn that never ended. And a session would rule out falling back from a spent quota.
    if (isCutOff && (!TRAITS[session.backend].runsLocally || backends.length > 1)) return undefined;
    // A conversation cannot branch, so it goes to the first follow-up alone. A winner has its parent's.
    let isFirst = false;
    const claim = (claimed: unknown) => {
      isFirst = claimed === undefined;
      return true;
    };
    await ledger.values.update(`followed:${run.parent ?? run.id}:${session.id}`, claim, {
      keepMs: KEEP_CLAIM_MS,
    });
    return isFirst ? session.id : undefined;
  }

  /** The request with the story so far. That goes even to an agent that remembers, since the files may have moved on. */
  async told(context: Context): Promise<Context> {
    const { secrets, visibility } = this.#scope;
    const diff = await new Diffs((path) => visibility.encodingOf(path)).shown(this.#overlapping, secrets);
    const attached = [
      { name: "how the earlier work ended", text: (await secrets.redact(this.#earlier.summary)).text },
      { name: "edits to carry over", text: excerpt(diff, MAX_DIFF_CHARS) },
    ].flatMap((block) => (block.text ? { kind: "pasted" as const, ...block } : []));
    const prompt = [
      "This goes on from earlier work on the project.",
      ...tasksTold(this.#earlier.tasks),
      this.#filesTold(),
      context.prompt ? `Now do this:\n${context.prompt}` : "Now finish that work.",
    ].join("\n\n");
    return { ...context, prompt, blocks: [...attached, ...context.blocks] };
  }

  /** An edit of the user's between the merge and the copy would be written over, and the change would take it out. */
  requireFit(staged: readonly FileChange[]): void {
    const merged = new Map(this.files.map(({ path, before }) => [path, before?.digest]));
    const moved = staged.find(({ path, before }) => merged.get(path) !== before?.digest);
    if (moved)
      throw new GravlockError("conflict", `${moved.path} changed while it was being copied.`, "Try again.");
  }

  /** The paths whose earlier edits have yet to be made again. */
  owed(files: readonly FileChange[]): string[] {
    const edited = new Set(files.map(({ path }) => path));
    return this.#overlapping.map(({ path }) => path).filter((path) => !edited.has(path));
  }

  /** What the agent has left undone, though the whole may pass the check on the strength of the earlier work. */
  unfinished(files: readonly FileChange[], { isIdle }: { isIdle: boolean }): string | undefined {
    const owed = this.owed(files);
    if (owed.length > 0) return `the earlier edits to ${listed(owed)} were not carried over.`;
    const { run, change } = this.#earlier;
    // One that was stopped may have done all there was to do.
    const hadEnded = run.agentStatus === "completed" || run.delivery === "verified";
    return isIdle && change && hadEnded ? `it added nothing to change ${change.run}.` : undefined;
  }

  #filesTold(): string {
    const { change, edits } = this.#earlier;
    const names = (files: readonly FileChange[]) =>
      some(
        files.map(({ path }) => JSON.stringify(path)),
        MAX_NAMED_FILES,
      );
    const made = change?.state === "applied" ? change.files : edits;
    const inPlace = made.filter((file) => !this.#overlapping.includes(file));
    return [
      inPlace.length > 0 ? `Its edits are in place in ${names(inPlace)}.` : "None of its edits is in place.",
      this.#overlapping.length > 0 &&
        `The user has since changed the same lines in ${names(this.#overlapping)}. There you have the user's version: make the attached edits again, and keep what the user wrote.`,
      "You work in a new copy of the project, so any earlier folder is gone. Read a file again before you edit it.",
    ]
      .filter(Boolean)
      .join(" ");
  }
}

/** The first task says what the work is for, and the latest ones where it stands. */
function tasksTold(tasks: readonly string[]): string[] {
  const told = tasks.map((task, at) => `Earlier task ${at + 1}:\n${excerpt(task, MAX_TASK_CHARS)}`);
  const surplus = told.length - MAX_TASKS;
  return surplus > 0 ? told.toSpliced(1, surplus, `[${count(surplus, "task")} left out]`) : told;
}
