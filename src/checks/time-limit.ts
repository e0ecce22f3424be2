import { onAbort } from "../core/abort.ts";

/** A limit on how long work may take, which may become known only once some is under way. */
export class TimeLimit {
  readonly #waiting = new Set<(ms: number) => void>();
  #ms: number | undefined;

  get isSet(): boolean {
    return this.#ms !== undefined;
  }

  /** Work that has no limit yet gets this much longer. */
  set(ms: number): void {
    this.#ms = ms;
    for (const start of this.#waiting) start(ms);
  }

  /** Gives `undefined` if the time ran out. */
  async run<T>(outer: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    const stop = new AbortController();
    const forget = onAbort(outer, () => stop.abort());
    let timer: NodeJS.Timeout | undefined;
    const start = (ms: number) => {
      timer ??= setTimeout(() => stop.abort(), ms);
    };
    this.#waiting.add(start);
    if (this.#ms !== undefined) start(this.#ms);
    try {
      return await work(stop.signal);
    } catch (error) {
      outer.throwIfAborted();
      if (stop.signal.aborted) return undefined;
      throw error;
    } finally {
      forget();
      clearTimeout(timer);
      this.#waiting.delete(start);
    }
  }
}
