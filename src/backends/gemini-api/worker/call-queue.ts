import { size } from "../../../core/wording.ts";
import type { ToolResult } from "../../backend.ts";
import { MAX_FRAME_BYTES, resultFrame, type WorkerCall } from "./wire.ts";

/** Which calls still need an answer, and which answers the server has yet to count. It outlives each socket. */
export class CallQueue {
  readonly #waiting = new Map<string, { call: WorkerCall; seq: number | undefined }>();
  /** In order. An answer has a number once it has been sent. */
  #uncounted: { frame: string; number?: number }[] = [];
  #nextInput = 1;
  #lastSeq = 0;

  get nextCall(): WorkerCall | undefined {
    return this.#waiting.values().next().value?.call;
  }

  /** The first of the server's events that has not been dealt with. */
  get nextOutput(): number {
    for (const { seq } of this.#waiting.values()) if (seq !== undefined) return seq;
    return this.#lastSeq + 1;
  }

  get isSettled(): boolean {
    return this.#waiting.size === 0 && this.#uncounted.length === 0;
  }

  /** Notes an event's number, and says whether it is a new one. */
  saw(seq = 0): boolean {
    const isNew = seq > this.#lastSeq;
    if (isNew) this.#lastSeq = seq;
    return isNew;
  }

  asked(call: WorkerCall, seq: number | undefined): void {
    if (!this.#waiting.has(call.id)) this.#waiting.set(call.id, { call, seq });
  }

  answered(call: WorkerCall, answer: ToolResult): void {
    this.#waiting.delete(call.id);
    this.#uncounted.push({ frame: fitting(call, answer) });
  }

  /** A server that gives no count is taken to have all that was sent. It can ask again. */
  counted(nextInput = this.#nextInput): void {
    this.#uncounted = this.#uncounted.filter(({ number }) => number === undefined || number >= nextInput);
  }

  /** What the last socket took and the server did not count was lost on the way. */
  reconnected(nextInput = this.#nextInput): void {
    this.counted(nextInput);
    this.#uncounted = this.#uncounted.map(({ frame }) => ({ frame }));
    this.#nextInput = nextInput;
  }

  flush(send: (frame: string) => boolean): void {
    for (const answer of this.#uncounted)
      if (answer.number === undefined && send(answer.frame)) answer.number = this.#nextInput++;
  }
}

function fitting(call: WorkerCall, answer: ToolResult): string {
  const frame = resultFrame(call, answer);
  if (Buffer.byteLength(frame) <= MAX_FRAME_BYTES) return frame;
  const error = `too_large: The call was handled, but its result is over ${size(MAX_FRAME_BYTES)}. Ask for less at a time.`;
  return resultFrame(call, { isError: true, result: { error } });
}
