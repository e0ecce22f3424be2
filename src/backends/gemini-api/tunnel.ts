import type { ClientRequest } from "node:http";
import type { Socket } from "node:net";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";

type Destination = Parameters<HttpsProxyAgent<string>["connect"]>[1];

/** Carries one request or one WebSocket through a proxy. Destroying it also ends a wait for the proxy. */
export class Tunnel extends HttpsProxyAgent<string> {
  #opening: AbortController | undefined;

  constructor(proxy: URL) {
    const opening = new AbortController();
    super(proxy, { signal: opening.signal });
    this.#opening = opening;
  }

  override async connect(request: ClientRequest, destination: Destination): Promise<Socket> {
    this.#opening?.signal.throwIfAborted();
    let status: number | undefined;
    request.once("proxyConnect", ({ statusCode }) => {
      status = statusCode;
    });
    // Left alone, the library has the certificate of a numeric address checked against the proxy's name.
    const identity = {
      checkServerIdentity: (_: string, certificate: PeerCertificate) =>
        checkServerIdentity(destination.host ?? "", certificate),
    };
    const socket = await super.connect(request, { ...destination, ...identity });
    this.#opening = undefined;
    if (status === 200) return socket;
    // The library would play the proxy's refusal back as Google's, where a 403 blames the key.
    socket.destroy();
    throw new Error(
      `the proxy answered ${status}${status === 407 ? ", asking for a user and password" : ""}`,
    );
  }

  override destroy(): void {
    this.#opening?.abort();
    super.destroy();
  }
}
