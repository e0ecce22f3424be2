import type { WebSocket } from "ws";

export type Spelling = "function_call" | "function_invocation" | "step" | "step.start";

/** The server's side of one interaction. A test plays the agent through it. */
export class Interaction {
  readonly id: string;
  /** Every frame that a worker sent, but for heartbeats. */
  readonly received = [];
  heartbeats = 0;
  connections = 0;
  lease: { token: string; worker: string; expiresAt: number } | undefined;
  /** Whether it is in the queue when nobody holds it. */
  wantsWorker = true;
  socket: WebSocket | undefined;
  /** So many of the next results vanish on the way, along with their connection. */
  resultsToLose = 0;
  #calls = [];
  #counted = 0;
  #last: object | undefined;

  constructor(id: string) {
    this.id = id;
  }

  /** Makes a call, and gives its result. Until it has one, each connection that asks for it gets it again. */
  call(name: string, args: object, spelling: Spelling = "function_call") {
    return this.batch([[name, args, spelling]])[0];
  }

  /** Several calls in one frame. */
  batch(calls) {
    const made = calls.map(([name, args, spelling = "function_call"]) => {
      const seq = this.#calls.length + 1;
      const id = `call-${seq}`;
      const fields = spelling.startsWith("step")
        ? { step: { type: "function_call", id, name, arguments: args } }
        : { call_id: id, name, arguments: args };
      // An int64 comes as a string or as a number.
      const call = {
        id,
        seq,
        event: { event_type: spelling, seq_num: seq % 2 ? String(seq) : seq, ...fields },
      };
      this.#calls.push(call);
      return { call, result: this.#awaitResult(call) };
    });
    this.#deliver(made.map(({ call }) => call));
    return made.map(({ result }) => result);
  }

  /** Delivers a call again although it was answered. They count from 1. */
  redeliver(seq: number) {
    const call = this.#calls[seq - 1];
    const result = this.#awaitResult(call);
    this.#deliver([call]);
    return result;
  }

  /** `behind` leaves that many results uncounted, as when they cross with it. */
  yield(behind = 0) {
    this.wantsWorker = false;
    this.send({ event_type: "yield", next_input_seq_num: String(this.#counted + 1 - behind) });
  }

  end(event: object = { event_type: "interaction.completed" }) {
    this.#last = event;
    this.wantsWorker = !this.socket;
    this.send(event);
  }

  send(event: object) {
    this.socket?.send(JSON.stringify(event));
  }

  connect(socket: WebSocket, frame) {
    this.received.push(frame);
    this.socket = socket;
    const names = ["interaction.connected", "interaction.reconnected", "interaction.created"];
    this.send({ event_type: names[this.connections++ % 3], next_input_seq_num: String(this.#counted + 1) });
    const owed = this.#calls.filter(
      (call) => call.resolve && (call.isAgain || call.seq >= frame.next_output_seq_num),
    );
    if (owed.length > 0) this.#deliver(owed);
    if (this.#last) this.end(this.#last);
  }

  hear(frame) {
    if (Object.keys(frame).length === 0) return void this.heartbeats++;
    if (frame.event_type === "function_result" && this.resultsToLose-- > 0) return this.socket?.terminate();
    this.received.push(frame);
    if (frame.event_type === "interaction.disconnect") this.lease = undefined;
    if (frame.event_type !== "function_result") return;
    this.#counted++;
    const call = this.#calls.find(({ id }) => id === frame.call_id);
    call.resolve?.({ isError: frame.is_error, ...frame.result });
    Object.assign(call, { resolve: undefined, isAgain: true });
  }

  #awaitResult(call) {
    return new Promise((resolve) => {
      call.resolve = resolve;
    });
  }

  #deliver(calls) {
    this.wantsWorker = true;
    this.send(calls.length === 1 ? calls[0].event : { events: calls.map(({ event }) => event) });
  }
}
