import type { Readable, Writable } from "node:stream";
import {
  type AnyMessage,
  type ClientConnection,
  client,
  ndJsonStream,
  RequestError,
  type SessionUpdate,
  type ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import { z } from "zod";
import { messageOf } from "../../../core/errors.ts";
import { MAX_LINE_CHARS } from "../limits.ts";

/** The turn that is running in a session. */
export interface Listener {
  onUpdate(update: SessionUpdate): void;
  permits(call: ToolCallUpdate): boolean;
  read(path: string): Promise<string>;
  write(path: string, content: string): Promise<void>;
}

export interface Link {
  connection: ClientConnection;
  /** By session id. A session that has none is refused everything. */
  listeners: Map<string, Listener>;
  greet(): Promise<void>;
}

const greetingSchema = z.object({ agentInfo: z.object({ version: z.string() }) });

// These builds show the model "[object Object]" for a JSON-RPC error, but pass a bare string on as it is.
const LAST_BUILD_WITH_BARE_ERRORS = "0.72.99";

/** Speaks ACP over a process's pipes. */
export function connect(pipes: { stdin: Writable; stdout: Readable }): Link {
  const listeners = new Map<string, Listener>();
  let wantsBareErrors = false;
  const writable = new WritableStream<AnyMessage>({
    write(message) {
      const sent =
        wantsBareErrors && "error" in message ? { ...message, error: message.error.message } : message;
      pipes.stdin.write(`${JSON.stringify(sent)}\n`);
    },
  });
  const { readable } = ndJsonStream(new WritableStream(), webStreamOf(pipes.stdout), {
    maxMessageBytes: MAX_LINE_CHARS,
  });
  const connection = clientFor(listeners).connect({ readable, writable });
  return {
    connection,
    listeners,
    async greet() {
      // With these, the CLI's edits come to us instead of going to disk.
      const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true } };
      const greeting = await connection.agent.request("initialize", {
        protocolVersion: 1,
        clientCapabilities,
      });
      const version = greetingSchema.safeParse(greeting).data?.agentInfo.version ?? "0";
      wantsBareErrors = version.localeCompare(LAST_BUILD_WITH_BARE_ERRORS, "en", { numeric: true }) <= 0;
    },
  };
}

function clientFor(listeners: ReadonlyMap<string, Listener>) {
  const serve = async <T>(sessionId: string, work: (listener: Listener) => Promise<T>) => {
    try {
      const listener = listeners.get(sessionId);
      if (!listener) throw new Error("The turn is over.");
      return await work(listener);
    } catch (error) {
      // The model should learn why, where the SDK would say only "Internal error".
      throw new RequestError(-32603, messageOf(error));
    }
  };
  return client()
    .onNotification("session/update", ({ params }) =>
      listeners.get(params.sessionId)?.onUpdate(params.update),
    )
    .onRequest("session/request_permission", ({ params }) => {
      const kind = listeners.get(params.sessionId)?.permits(params.toolCall) ? "allow_once" : "reject_once";
      const optionId = params.options.find((option) => option.kind === kind)?.optionId;
      return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
    })
    .onRequest("fs/read_text_file", ({ params }) =>
      serve(params.sessionId, async (listener) => ({ content: await listener.read(params.path) })),
    )
    .onRequest("fs/write_text_file", ({ params }) =>
      serve(params.sessionId, (listener) => listener.write(params.path, params.content).then(() => ({}))),
    );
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
