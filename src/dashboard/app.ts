import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { LimitFunction } from "p-limit";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import { size } from "../core/wording.ts";
import type { Services } from "../runs/services.ts";
import { type Door, guard } from "./guard.ts";
import { layout, MAX_COUNTED_ITEMS } from "./layout.ts";
import type { Page } from "./page.ts";
import { approve, confirmApproval, reject } from "./pages/decide.ts";
import { failureView, statusOf } from "./pages/failure.ts";
import { itemPage } from "./pages/item.ts";
import { overviewPage } from "./pages/overview.ts";
import { queuePage } from "./pages/queue.ts";
import { confirmRollback, rollback } from "./pages/rollback.ts";
import { runPage } from "./pages/run.ts";
import { runsPage } from "./pages/runs.ts";

interface Desk {
  services: Services;
  signal: AbortSignal;
  /** Decisions go one at a time, so that the second of a double click sees what the first did. */
  inTurn: LimitFunction;
}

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

const MAX_FORM_BYTES = 16 * 1024;

export function appFor({ services, signal, inTurn }: Desk, door: Door): Hono {
  const root = `/${door.token}/`;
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
    guard(door),
    bodyLimit({ maxSize: MAX_FORM_BYTES, onError: (c) => fail(formTooLarge(), c) }),
  );
  app.get(`/${door.token}`, (c) => c.redirect(root));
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
