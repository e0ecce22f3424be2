import type { TurnEvent } from "../backends/backend.ts";
import { DAY_MS } from "../core/limits.ts";
import type { Ledger } from "../ledger/ledger.ts";

/** The most of a prompt, or of an unfinished answer, that goes on record. */
export const MAX_NOTED_CHARS = 200_000;
const INTERVAL_MS = 1000;

/** Asks whichever process has the run to stop it. */
export function requestCancel(ledger: Ledger, id: string): Promise<void> {
  return ledger.values.update(cancelKey(id), () => true, { keepMs: DAY_MS });
}

/** A run's line to other processes: it saves the text so far in case this one dies, and hears their cancels. */
export class CheckIn {
  #text = "";
  #saved = "";
  #timer: NodeJS.Timeout | undefined;

  /** What the model has said so far. */
  get text(): string {
    return this.#text;
  }

  start(ledger: Ledger, id: string, cancel: () => void): void {
    const checkIn = async () => {
      if (await ledger.values.get(cancelKey(id))) cancel();
      const partialText = this.#text;
      if (partialText === this.#saved) return;
      await ledger.runs.update(id, { partialText });
      this.#saved = partialText;
    };
    // One that fails is made up for by the next.
    this.#timer = setInterval(() => checkIn().catch(() => {}), INTERVAL_MS).unref();
  }

  observe(event: TurnEvent): void {
    if (event.type === "reset") this.#text = "";
    if (event.type === "text") this.#text += event.delta.slice(0, MAX_NOTED_CHARS - this.#text.length);
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}

function cancelKey(id: string): string {
  return `cancel:${id}`;
}
