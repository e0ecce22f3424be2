import type { FileChange } from "../core/change.ts";
import { pacer } from "../core/pace.ts";
import type { EncodingOf } from "../core/text.ts";
import { type Diff, diffOf } from "../executor/diff.ts";

/** Diffs each file once, and rests between files so that a large change starves no heartbeat. */
export class Diffs {
  readonly #known = new WeakMap<FileChange, Diff>();
  readonly #pace = pacer();
  readonly encodingOf: EncodingOf;

  constructor(encodingOf: EncodingOf = () => undefined) {
    this.encodingOf = encodingOf;
  }

  async of(change: FileChange): Promise<Diff> {
    if (this.#pace.isDue()) await this.#pace.rest();
    const diff = this.#known.get(change) ?? diffOf(change, this.encodingOf(change.path));
    this.#known.set(change, diff);
    return diff;
  }
}
