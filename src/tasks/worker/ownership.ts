import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { DAY_MS } from "../../core/limits.ts";
import type { Ledger } from "../../ledger/ledger.ts";

/** Longer than Google keeps an interaction. */
const KEPT = { keepMs: 90 * DAY_MS };

const progressSchema = z.object({
  /** Oldest first. Only the last may act. */
  runs: z.array(z.string()),
  /** The edit or command that has been begun, and whose effects are not yet safe. */
  inHand: z.string().optional(),
  /** Calls that were in hand when another run took over. */
  unsettled: z.array(z.string()),
  /** Where edits and commands have taken effect. */
  place: z.string().optional(),
  /** The run whose stored change holds the staged edits. */
  change: z.string().optional(),
  /** The stage holds more than that change, and it could not be stored. */
  isUnsaved: z.boolean().optional(),
  /** Edits that the agent was told were made could not be brought along. */
  hasLostEdits: z.boolean().optional(),
});
type InteractionProgress = z.infer<typeof progressSchema>;

/** A run's sole right to act for an interaction, among all the workers that share the ledger. */
export class Ownership {
  /** How far the interaction had come in earlier runs. */
  readonly earlier: InteractionProgress;
  readonly #ledger: Ledger;
  readonly #key: string;
  readonly #run: string;

  static async take(ledger: Ledger, interaction: string, run: string): Promise<Ownership> {
    const key = `worker:interaction:${interaction}`;
    let earlier: InteractionProgress = { runs: [], unsettled: [] };
    await ledger.values.update(
      key,
      (stored) => {
        const { inHand, ...found } = progressSchema.safeParse(stored).data ?? { runs: [], unsettled: [] };
        earlier = { ...found, unsettled: inHand ? [...found.unsettled, inHand] : found.unsettled };
        return { ...earlier, runs: [...earlier.runs, run] };
      },
      KEPT,
    );
    return new Ownership(ledger, key, run, earlier);
  }

  private constructor(ledger: Ledger, key: string, run: string, earlier: InteractionProgress) {
    this.#ledger = ledger;
    this.#key = key;
    this.#run = run;
    this.earlier = earlier;
  }

  /** Throws `interrupted` if another run has taken over, and then notes nothing. */
  async note(facts: Partial<InteractionProgress> = {}): Promise<void> {
    let isOurs = false;
    await this.#ledger.values.update(
      this.#key,
      (stored) => {
        const progress = progressSchema.safeParse(stored).data;
        isOurs = progress?.runs.at(-1) === this.#run;
        return isOurs ? { ...progress, ...facts } : stored;
      },
      KEPT,
    );
    if (!isOurs)
      throw new GravlockError(
        "interrupted",
        "The interaction went on in another run.",
        "See that run's verdict.",
      );
  }
}
