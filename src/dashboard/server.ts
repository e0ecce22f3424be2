import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import pLimit from "p-limit";
import { randomId } from "../core/digest.ts";
import { errnoOf, GravlockError, messageOf } from "../core/errors.ts";
import type { Services } from "../runs/services.ts";
import { appFor } from "./app.ts";

const LOOPBACK = "127.0.0.1";
const TOKEN_BYTES = 24;

/** Serves the dashboard on loopback. Port 0 is any free one. `close` lets a decision in progress finish. */
export async function startDashboard(
  services: Services,
  wanted: number,
): Promise<{ url: string; close(): Promise<void> }> {
  // Opening the ledger tidies it, which no GET should do.
  await services.ledger();
  const server = createServer();
  const port = await listen(server, wanted);
  const token = randomId(TOKEN_BYTES);
  const stop = new AbortController();
  const inTurn = pLimit(1);
  const app = appFor({ services, signal: stop.signal, inTurn }, { port, token });
  server.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  return {
    url: `http://${LOOPBACK}:${port}/${token}/`,
    async close() {
      stop.abort();
      server.close();
      await inTurn(() => server.closeAllConnections());
    },
  };
}

async function listen(server: Server, port: number): Promise<number> {
  try {
    await once(server.listen(port, LOOPBACK), "listening");
  } catch (cause) {
    const reason =
      errnoOf(cause) === "EADDRINUSE"
        ? `Port ${port} is in use.`
        : `Port ${port} cannot be used (${messageOf(cause)}).`;
    throw new GravlockError(
      "io_error",
      reason,
      "Choose another with --port, or leave that out for any free one.",
      { cause },
    );
  }
  const address = server.address();
  return typeof address === "object" && address ? address.port : port;
}
