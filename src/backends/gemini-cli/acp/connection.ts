import type { Readable, Writable } from "node:stream";
import {
  type AnyMessage,
  type ClientConnection,
  client,
  ndJsonStream,
  type SessionUpdate,
} from "@agentclientprotocol/sdk";
import { MAX_LINE_CHARS } from "../limits.ts";

/** The turn that is running in a session. */
export type Listener = (update: SessionUpdate) => void;

export interface Link {
  connection: ClientConnection;
  /** By session id. */
  listeners: Map<string, Listener>;
  greet(): Promise<void>;
}

/** Speaks ACP over a process's pipes. */
export function connect(pipes: { stdin: Writable; stdout: Readable }): Link {
  const listeners = new Map<string, Listener>();
  const writable = new WritableStream<AnyMessage>({
    write: (message) => void pipes.stdin.write(`${JSON.stringify(message)}\n`),
  });
  const { readable } = ndJsonStream(new WritableStream(), webStreamOf(pipes.stdout), {
    maxMessageBytes: MAX_LINE_CHARS,
  });
  const connection = clientFor(listeners).connect({ readable, writable });
  return {
    connection,
    listeners,
    async greet() {
      await connection.agent.request("initialize", { protocolVersion: 1, clientCapabilities: {} });
    },
  };
}

function clientFor(listeners: ReadonlyMap<string, Listener>) {
  // Policy allows the gate's tools outright, so whatever asks for permission is something else.
  return client()
    .onNotification("session/update", ({ params }) => listeners.get(params.sessionId)?.(params.update))
    .onRequest("session/request_permission", () => ({ outcome: { outcome: "cancelled" } }));
}

/** `Readable.toWeb` would destroy the stream when the connection closes, while the process is still writing. */
function webStreamOf(stream: Readable): ReadableStream<Uint8Array> {
  let isCancelled = false;
  return new ReadableStream({
    start(controller) {
      stream.on("data", (chunk) => isCancelled || controller.enqueue(chunk));
      stream.on("end", () => isCancelled || controller.close());
    },
    cancel() {
      isCancelled = true;
    },
  });
}
