import type { Evidence } from "../checks/verdict.ts";
import type { Aim } from "../dialects/index.ts";
import type { CallReport } from "./report.ts";

/** What a run's calls add up to. */
export class Tally {
  readonly calls: CallReport[] = [];
  readonly #incompatible = new Set<string>();
  readonly #unmet = new Set<string>();
  #asked = 0;
  #refused = 0;

  /** `aim` is set for an edit or a command that was meant to take effect here. */
  add(call: CallReport, aim: Aim["kind"] | undefined): void {
    this.calls.push(call);
    if (aim === undefined) return;
    const wasDone =
      call.outcome === "executed" || (call.outcome === "observed" && call.message === undefined);
    this.#asked++;
    if (!wasDone && call.exitCode === undefined) this.#refused++;
    if (aim !== "edit") return;
    const file = call.path ?? `a ${call.name} call that names no file`;
    if (wasDone) this.#unmet.delete(file);
    else this.#unmet.add(file);
  }

  /** Notes a call that its dialect does not know. Says whether it is the first of its kind. */
  addIncompatible(description: string): boolean {
    const isNew = !this.#incompatible.has(description);
    this.#incompatible.add(description);
    return isNew;
  }

  get evidence(): Pick<Evidence, "incompatible" | "unmet" | "asked" | "refused"> {
    return {
      incompatible: [...this.#incompatible],
      unmet: [...this.#unmet],
      asked: this.#asked,
      refused: this.#refused,
    };
  }
}
