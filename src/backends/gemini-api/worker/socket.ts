import WebSocket from "ws";
import { errnoOf, GravlockError, toGravlockError } from "../../../core/errors.ts";
import { size } from "../../../core/wording.ts";
import { FinalRefusal, type LeaseQueue, type SocketRoute } from "./lease-queue.ts";
import { CLOSE, HEARTBEAT, MAX_FRAME_BYTES, readFrame, type ServerEvent } from "./wire.ts";

interface SocketHandler {
  greeting: string;
  onEvent(event: ServerEvent): void;
  /** The server has shown that it is there. */
  onAlive(): void;
}

/**
 * One connection for a lease, with its heartbeat. A standard WebSocket, such as undici's, will not do: it cannot close
 * with 1001, by which a worker says that it is leaving, and it hides the status that makes a refused handshake final.
 */
export class LeaseSocket {
  /** Gives what broke the connection, or nothing if the server ended it in good order. */
  readonly closed: Promise<GravlockError | undefined>;
  readonly #socket: WebSocket;
  readonly #closeMs: number;
  #fault: GravlockError | undefined;

  constructor(queue: LeaseQueue, { url, headers, agent }: SocketRoute, handler: SocketHandler) {
    const { heartbeatMs, leaseMs } = queue.timings;
    const socket = new WebSocket(url, {
      headers,
      agent,
      maxPayload: MAX_FRAME_BYTES,
      handshakeTimeout: leaseMs / 3,
    });
    this.#socket = socket;
    this.#closeMs = heartbeatMs;
    let heardAt = performance.now();
    const alive = () => {
      heardAt = performance.now();
      handler.onAlive();
    };
    const beat = setInterval(() => {
      if (performance.now() - heardAt > leaseMs) this.drop(broken("it went silent"));
      // Nothing answers a heartbeat, so only a ping shows that a quiet connection still leads somewhere.
      else if (this.send(HEARTBEAT)) socket.ping();
    }, heartbeatMs);

    socket.on("open", () => this.send(handler.greeting));
    socket.on("pong", alive);
    socket.on("message", (data) => {
      alive();
      try {
        for (const event of readFrame(data.toString())) if (!this.#fault) handler.onEvent(event);
      } catch (error) {
        this.drop(toGravlockError(error));
      }
    });
    socket.on("unexpected-response", (_, { statusCode }) =>
      this.drop(queue.explain({ message: "The worker's socket was refused" }, statusCode)),
    );
    socket.on("error", (error) =>
      this.drop(errnoOf(error) === "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH" ? oversized() : broken(error.message)),
    );
    this.closed = new Promise((resolve) =>
      socket.on("close", (code, why) => {
        clearInterval(beat);
        agent?.destroy();
        if (this.#fault || code === CLOSE.ended) resolve(this.#fault);
        else if (code === CLOSE.refused) resolve(queue.explain({ message: why.toString() }, 403));
        else resolve(broken(`close code ${code}`));
      }),
    );
  }

  /** Says whether the socket was open to take it. */
  send(frame: string): boolean {
    const isOpen = this.#socket.readyState === WebSocket.OPEN;
    if (isOpen) this.#socket.send(frame);
    return isOpen;
  }

  drop(fault: GravlockError): void {
    this.#fault ??= fault;
    this.#socket.terminate();
  }

  /** Lets what was sent go out first, but does not wait long for a server that is gone. */
  async close(code: number): Promise<void> {
    this.#socket.close(code);
    const timer = setTimeout(() => this.#socket.terminate(), this.#closeMs);
    await this.closed;
    clearTimeout(timer);
  }
}

function broken(why: string): GravlockError {
  return new GravlockError(
    "network",
    `The connection to the Gemini API broke (${why}).`,
    "Check your network.",
  );
}

function oversized(): GravlockError {
  const reason = `The Gemini API sent a frame of more than ${size(MAX_FRAME_BYTES)}.`;
  return new FinalRefusal("too_large", reason, "Cancel the interaction, and ask for less at a time.");
}
