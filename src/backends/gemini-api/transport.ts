import { type Agent, request as http, type IncomingMessage } from "node:http";
import { request as https } from "node:https";
import { onAbort } from "../../core/abort.ts";
import { errnoOf, messageOf } from "../../core/errors.ts";
import { duration } from "../../core/wording.ts";

interface HttpRequest {
  method: string;
  headers: Record<string, string>;
  body: string | undefined;
  /** For this request alone, and destroyed with it. */
  agent: Agent | undefined;
  connectMs: number;
  signal: AbortSignal;
}

/** A request that got no reply. */
export interface NoReply {
  why: string;
  errno: string | undefined;
  /** Whether any of it can have reached the server. */
  connected: boolean;
}

/**
 * Sends one request, and resolves when its headers are in or it has failed. fetch will not do: on Node 20 it takes
 * no proxy, and it gives up after 300 s of silence, while a model can think for longer.
 */
export function transmit(url: URL, sent: HttpRequest): Promise<IncomingMessage | NoReply> {
  const { method, headers, body, agent, connectMs, signal } = sent;
  const isSecure = url.protocol === "https:";
  return new Promise((resolve) => {
    const request = (isSecure ? https : http)(url, { method, headers, agent });
    let connected = false;
    let reply: IncomingMessage | undefined;
    const end = (why: string, errno?: string) => {
      resolve({ why, errno, connected });
      clearTimeout(timer);
      request.destroy();
      agent?.destroy();
    };
    const timer = setTimeout(
      () => end(`no connection within ${duration(connectMs)}`, "ETIMEDOUT"),
      connectMs,
    );
    const connect = () => {
      connected = true;
      clearTimeout(timer);
    };
    const forget = onAbort(signal, () => {
      // Or whoever is reading it would learn only that it was "aborted".
      reply?.destroy(signal.reason);
      end("it was stopped");
    });
    request.on("socket", (socket) => {
      if (request.reusedSocket || !(isSecure || socket.connecting)) connect();
      else socket.once(isSecure ? "secureConnect" : "connect", connect);
    });
    request.on("response", (response) => {
      reply = response;
      // A server that answers early may never read the rest, which would hold the connection and the body.
      response.once("end", () => request.writableFinished || request.destroy());
      resolve(response);
    });
    // The error for a host with several addresses has a code and no message.
    request.on("error", (error) => end(messageOf(error).trim() || `${errnoOf(error)}`, errnoOf(error)));
    request.on("close", () => {
      resolve({ why: "the connection closed", errno: undefined, connected });
      clearTimeout(timer);
      forget();
    });
    request.end(body);
  });
}
