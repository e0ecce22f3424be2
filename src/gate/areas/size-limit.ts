import type { NetChange } from "../../changes/net-change.ts";
import { refusalOf } from "../../changes/objections.ts";
import type { FileChange } from "../../core/change.ts";
import { diffOf } from "../../executor/diff.ts";
import { judge, type Policy } from "../../policy/index.ts";

/** Keeps a live run within policy's limits on a whole change, without diffing all of it at every edit. */
export class SizeLimit {
  readonly #policy: Policy;
  readonly #edits: NetChange;
  /** Each file's changed lines, or more: edits are added up, and counted exactly only near a limit. */
  readonly #lines = new Map<string, number>();
  readonly #estimated = new Set<string>();
  #total = 0;

  constructor(policy: Policy, edits: NetChange) {
    this.#policy = policy;
    this.#edits = edits;
  }

  /** Counts an edit that is about to be made, or refuses it as one too many. */
  admit(change: FileChange, changedLines: number): void {
    const { path } = change;
    let lines = (this.#lines.get(path) ?? 0) + changedLines;
    if (this.#judgeWith(path, lines).verdict !== "allow") {
      for (const estimated of this.#estimated) this.recount(estimated);
      lines = linesOf(this.#edits.with(change));
      const decision = this.#judgeWith(path, lines);
      if (decision.verdict !== "allow") throw refusalOf(decision);
    }
    this.#set(path, lines);
    this.#estimated.add(path);
  }

  /** Counts a file as the edits so far have left it. */
  recount(path: string): void {
    const change = this.#edits.get(path);
    this.#set(path, change ? linesOf(change) : 0);
    this.#estimated.delete(path);
  }

  #judgeWith(path: string, lines: number) {
    const earlier = this.#lines.get(path);
    const files = this.#lines.size + (earlier === undefined ? 1 : 0);
    return judge(this.#policy, { kind: "change", files, changedLines: this.#total - (earlier ?? 0) + lines });
  }

  #set(path: string, lines: number): void {
    this.#total += lines - (this.#lines.get(path) ?? 0);
    this.#lines.set(path, lines);
  }
}

function linesOf(change: FileChange): number {
  const { added, removed } = diffOf(change);
  return added + removed;
}
