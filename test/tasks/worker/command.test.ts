import { expect, test } from "vitest";
import { contentsOf } from "../../support/machine.ts";
import { gravlock, startGravlock } from "../../support/product.ts";
import { append, bash, eventually, HELD, rig, write } from "./rig.ts";

test("--create prints the id and the key, and stores neither", async () => {
  const { google, host } = await rig();
  const { stdout, stderr } = await gravlock(host, ["worker", "--create"], {
    env: { GEMINI_API_KEY: google.apiKey },
  });
  expect(stdout).toBe(`id: env-1\nkey: ${google.key}\n`);
  expect(stderr).toContain("GEMINI_ENVIRONMENT_KEY");
  expect(stderr + JSON.stringify(contentsOf(host.home))).not.toContain(google.key);
});

test("without a key it says how to get one, in one line of JSON", async () => {
  const { host } = await rig();
  const { status, stdout } = await gravlock(host, ["worker", "--json"], {
    env: { GEMINI_ENVIRONMENT_KEY: "" },
  });
  expect(status).toBe(2);
  expect(stdout).toMatch(/^\{"error":.*worker --create.*\n$/);
});

test("a verdict is one line, and the key reaches no output, record or command", async () => {
  const { google, host } = await rig();
  const { child, output, done } = startGravlock(host, ["worker", "--verify", "grep new a.txt"]);
  const agent = google.start();
  await agent.call(...write("a.txt", "new\n"));
  const { stdout: environment } = await agent.call(...bash("env"));
  agent.end();
  await eventually(() => output.stdout).toMatch(/^verified: run (\w+), .* To apply it: gravlock apply \1\n$/);
  child.kill("SIGINT");
  const { status, stdout, stderr } = await done;
  expect(status).toBe(0);
  expect(environment).toContain("PATH=");
  expect(environment).not.toContain("GEMINI_ENVIRONMENT_KEY");
  expect(stdout + stderr + JSON.stringify(contentsOf(host.home))).not.toContain(google.key);
});

test("after a kill in mid-command, a new worker has the edits and repeats nothing", async () => {
  const { google, host, untilHeld } = await rig({ files: { "make.sh": "echo made >> made.txt" } });
  const first = startGravlock(host, ["worker"]);
  const agent = google.start();
  const appended = await agent.call(...append("a.txt", "once\n"));
  await agent.call(...bash("sh make.sh"));
  const held = agent.call(...HELD);
  await untilHeld();
  first.child.kill("SIGKILL");
  await first.done;
  agent.lease.expiresAt = 0;

  const { output } = startGravlock(host, ["worker", "--json", "--verify", "grep once a.txt"]);
  expect((await held).error).toContain("outcome is unknown");
  expect(await agent.redeliver(1)).toEqual(appended);
  agent.end();
  await eventually(() => output.stdout).toMatch(/\n$/);
  expect(JSON.parse(output.stdout)).toMatchObject({
    delivery: "verified",
    calls: [],
    files: [
      { path: "a.txt", added: 1 },
      { path: "made.txt", added: 1 },
    ],
  });
});

test("a second signal ends the command at once", async () => {
  const { google, host, untilHeld } = await rig();
  const { child, output, done } = startGravlock(host, ["worker"]);
  const held = google.start().call(...HELD);
  await untilHeld();
  child.kill("SIGTERM");
  await eventually(() => output.stderr).toContain("Signal again");
  child.kill("SIGTERM");
  expect((await held).isError).toBe(true);
  expect((await done).stdout).toMatch(/^interrupted: /);
});

test("applying the last change writes every interaction's edits", async () => {
  const { google, host, read } = await rig();
  const { output } = startGravlock(host, ["worker", "--json"]);
  const verdicts = () => output.stdout.split("\n").slice(0, -1);
  for (const [at, call] of [write("b.txt", "b\n"), append("a.txt", "more\n")].entries()) {
    const agent = google.start();
    await agent.call(...call);
    agent.end();
    await eventually(verdicts).toHaveLength(at + 1);
  }
  expect((await gravlock(host, ["apply", JSON.parse(verdicts()[1]).change])).status).toBe(0);
  expect([read("a.txt"), read("b.txt")]).toEqual(["old\nmore\n", "b\n"]);
});
