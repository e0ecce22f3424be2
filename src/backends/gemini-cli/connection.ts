import type { Readable, Writable } from "node:stream";
import {
  type AnyMessage,
  type ClientConnection,
  client,
  ndJsonStream,
  type SessionUpdate,
} from "@agentclientprotocol/sdk";
import { MAX_LINE_CHARS } from "./cli.ts";

export interface AcpLink {
  connection: ClientConnection;
  /** By session id, what takes the updates of the turn that is running there. */
  handlers: Map<string, (update: SessionUpdate) => void>;
  greet(): Promise<void>;
}

/** Speaks ACP over a process's pipes. */
export function connect(pipes: { stdin: Writable; stdout: Readable }): AcpLink {
  const handlers: AcpLink["handlers"] = new Map();
  const writable = new WritableStream<AnyMessage>({
    write: (message) => void pipes.stdin.write(`${JSON.stringify(message)}\n`),
  });
  const { readable } = ndJsonStream(new WritableStream(), webStreamOf(pipes.stdout), {
    maxMessageBytes: MAX_LINE_CHARS,
  });
  const connection = client()
    .onNotification("session/update", ({ params }) => handlers.get(params.sessionId)?.(params.update))
    // Policy allows the gate's tools outright, so whatever asks for permission is something else.
    .onRequest("session/request_permission", () => ({ outcome: { outcome: "cancelled" } }))
    .connect({ readable, writable });
  return {
    connection,
    handlers,
    async greet() {
      await connection.agent.request("initialize", { protocolVersion: 1, clientCapabilities: {} });
    },
  };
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
