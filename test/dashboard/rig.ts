import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { openLedger } from "../../src/ledger/open.ts";
import { ruleOn, runCalls, write } from "../support/changes.ts";
import { contentsOf, setUp, testHost } from "../support/machine.ts";
import { startGravlock } from "../support/product.ts";

export const HAND = { by: "tester", now: 0 };

/** The real bin serving the dashboard of a machine on which a change to a.txt needs review. */
export async function dashboard(files = {}, env = {}) {
  const host = testHost({
    files: { "a.txt": "old\n", ".gravlock.json": ruleOn("a.txt", "review"), ...files },
    env,
  });
  const { system, settings } = setUp(host);
  const ledger = await openLedger({ system, settings });
  onTestFinished(() => ledger.close());
  const server = startGravlock(host, ["dashboard"]);
  await expect.poll(() => server.output.stdout).toContain("\n");
  const url = new URL(server.output.stdout);
  const get = (page, headers = {}) => send(new URL(page, url), { headers });
  return {
    host,
    ledger,
    server,
    url,
    get,
    ledgerFile: join(settings.folders.state, "ledger.db"),
    post: (page, form, headers = { origin: url.origin }) =>
      send(new URL(page, url), { method: "POST", headers }, String(new URLSearchParams(form))),
    text: () => contentsOf(host.cwd)["a.txt"],
    hold: async (content = "new\n") => (await runCalls(host, [write("a.txt", content)])).run,
    seenOf: async (id) => /seen=(\w+)/.exec((await get(`item?id=${id}`)).body)[1],
  };
}

// Not fetch, which does not let a test choose the Host header.
async function send(url, options, body = undefined) {
  const [response] = await once(request(url, { ...options, agent: false }).end(body), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}
