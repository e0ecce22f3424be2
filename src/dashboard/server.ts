import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import pLimit, { type LimitFunction } from "p-limit";
import { randomId } from "../core/digest.ts";
import { type ErrorCode, errnoOf, GravlockError, messageOf, toGravlockError } from "../core/errors.ts";
import { size } from "../core/wording.ts";
import type { Services } from "../runs/services.ts";
import { type DashboardAddress, guard } from "./guard.ts";
import { html, type Markup } from "./html.ts";
import { layout, MAX_COUNTED_ITEMS } from "./layout.ts";
import type { Page, PageView } from "./page.ts";
import { overviewPage } from "./pages/overview.ts";
import { approve, confirmApproval, itemPage, queuePage, reject } from "./pages/queue.ts";
import { confirmRollback, rollback } from "./pages/rollback.ts";
import { runPage } from "./pages/run.ts";
import { runsPage } from "./pages/runs.ts";
import { code } from "./parts/basics.ts";

const LOOPBACK = "127.0.0.1";
const TOKEN_BYTES = 24;
const MAX_FORM_BYTES = 16 * 1024;

// All lie directly under the token, so links are relative and no page has to hold it.
const PAGES: Readonly<Record<string, Page>> = {
  "": overviewPage,
  runs: runsPage,
  run: runPage,
  queue: queuePage,
  item: itemPage,
  approve: confirmApproval,
  rollback: confirmRollback,
};
const DECISIONS: Readonly<Record<string, Page>> = { approve, reject, rollback };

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

interface AppOptions {
  services: Services;
  signal: AbortSignal;
  /** Decisions go one at a time, so that the second of a double click sees what the first did. */
  inTurn: LimitFunction;
}

function appFor({ services, signal, inTurn }: AppOptions, address: DashboardAddress): Hono {
  const root = `/${address.token}/`;
  const show = async (c: Context, page: Page, sent: URLSearchParams) => {
    const ledger = await services.ledger();
    // A form sends its blank fields too.
    const fields = Object.fromEntries([...sent].filter(([, value]) => value.trim() !== ""));
    const view = await page({ services, ledger, signal, fields });
    // A decision that was made must not be reported as failed for want of a count.
    const waiting = await ledger.queue.waiting(MAX_COUNTED_ITEMS + 1).catch(() => []);
    return c.html(layout(view, { waiting: waiting.length }));
  };
  const fail = (error: GravlockError, c: Context) =>
    c.html(layout(failureView(error), { root }), statusOf(error));

  const app = new Hono().use(
    guard(address),
    bodyLimit({ maxSize: MAX_FORM_BYTES, onError: (c) => fail(formTooLarge(), c) }),
  );
  app.get(`/${address.token}`, (c) => c.redirect(root));
  for (const [name, page] of Object.entries(PAGES))
    app.get(root + name, (c) => show(c, page, new URL(c.req.url).searchParams));
  for (const [name, page] of Object.entries(DECISIONS)) {
    app.post(root + name, async (c) => {
      const form = new URLSearchParams(await c.req.text());
      return inTurn(() => show(c, page, form));
    });
  }
  return app
    .notFound((c) =>
      fail(new GravlockError("not_found", "There is no such page.", "Start from the overview."), c),
    )
    .onError((error, c) => fail(toGravlockError(error), c));
}

function formTooLarge(): GravlockError {
  return new GravlockError(
    "too_large",
    `The form is over ${size(MAX_FORM_BYTES)}.`,
    "Give a shorter reason.",
  );
}

interface FailureKind {
  status: ContentfulStatusCode;
  title: string;
}

const REFUSED: FailureKind = { status: 409, title: "That was refused" };
const BROKEN: FailureKind = { status: 500, title: "Something went wrong" };

const KINDS: Partial<Record<ErrorCode, FailureKind>> = {
  invalid_usage: { status: 400, title: "That request is not valid" },
  not_found: { status: 404, title: "Not found" },
  conflict: { status: 409, title: "Something changed meanwhile" },
  not_applicable: { status: 409, title: "That does not apply now" },
  too_large: { status: 413, title: "That is too large" },
  ledger_unavailable: { status: 503, title: "The ledger is not available" },
  io_error: BROKEN,
  internal: BROKEN,
};

function statusOf(error: GravlockError): ContentfulStatusCode {
  return (KINDS[error.code] ?? REFUSED).status;
}

function failureView(error: GravlockError): PageView {
  const { title } = KINDS[error.code] ?? REFUSED;
  const body = html`<div class="card dialog failure">
    <h1>${title}</h1>
    <p>${withCode(error.reason)}</p><p>${withCode(error.remedy)}</p>
    <p class="quiet">Error code: ${code(error.code)}</p>
  </div>`;
  return { title, body };
}

// Errors are worded for a terminal, with commands between backticks.
function withCode(sentence: string): Markup {
  return sentence.split(/`([^`]+)`/).map((piece, at) => (at % 2 === 1 ? code(piece) : piece));
}
