import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../../support/machine.ts";
import { hasPostgres, postgresUrl } from "../../support/postgres.ts";
import { startGravlock } from "../../support/product.ts";
import { append, eventually, HELD, rig, write } from "./rig.ts";

test.skipIf(!hasPostgres)("a worker that shares only the ledger takes over from one that died", async () => {
  const { google, host, untilHeld } = await rig({ env: { GRAVLOCK_LEDGER_URL: await postgresUrl() } });
  const first = startGravlock(host, ["worker"]);
  const agent = google.start();
  await agent.call(...append("a.txt", "once\n"));
  const held = agent.call(...HELD);
  await untilHeld();
  first.child.kill("SIGKILL");
  await first.done;
  agent.lease.expiresAt = 0;

  const env = { GRAVLOCK_HOME: join(folderWith(), "gravlock") };
  const { output } = startGravlock(host, ["worker", "--json", "--verify", "grep once a.txt"], { env });
  const verdicts = () =>
    output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  expect((await held).error).toContain("outcome is unknown");
  expect((await agent.redeliver(1)).error).toMatch(/handled before \(executed\).*not run again/);
  agent.end();
  await eventually(verdicts).toMatchObject([{ delivery: "verified", files: [{ path: "a.txt", added: 1 }] }]);

  const followUp = google.start();
  await followUp.call(...write("b.txt", "b\n"));
  followUp.end();
  await eventually(verdicts).toMatchObject([{}, { files: [{ path: "a.txt" }, { path: "b.txt" }] }]);
});
