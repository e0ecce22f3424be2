import { expect, test } from "vitest";
import { gravlock } from "../../support/in-process.ts";
import { contentsOf, writeFiles } from "../../support/machine.ts";
import { append, bash, eventually, play, rig, view, write } from "./rig.ts";

const paths = ({ files }) => files.map(({ path }) => path);

test("an interaction's edits are checked on a stage, and the workspace stays as it was", async () => {
  const { google, host, worker } = await rig();
  const before = contentsOf(host.cwd);
  const one = worker({ verify: "grep new a.txt" });
  const verdict = await play(google, one, write("a.txt", "new\n"), bash("cat /workspace/a.txt"), [
    "view_file",
    { AbsolutePath: "/elsewhere/a.txt" },
  ]);
  expect(verdict).toMatchObject({
    delivery: "verified",
    agentStatus: "completed",
    verify: { chosenBy: "command line" },
  });
  expect(verdict.results).toMatchObject([
    { status: "ok" },
    { stdout: "new\n" },
    { isError: true, error: expect.stringMatching(/^outside_workspace/) },
  ]);
  expect(contentsOf(host.cwd)).toEqual(before);
  const ledger = await one.services.ledger();
  expect(await ledger.runs.get(verdict.run)).toMatchObject({
    kind: "worker",
    status: "done",
    interaction: "interaction-1",
    dialect: "antigravity-2026-09",
  });
  expect(await ledger.changes.get(verdict.run)).toMatchObject({ state: "pending", delivery: "verified" });
});

test("a follow-up builds on the change before it, also on another worker, and holds all of it", async () => {
  const { google, worker } = await rig();
  const first = worker();
  await play(google, first, write("a.txt", "new\n"));
  await first.stop();
  const verdict = await play(google, worker(), append("a.txt", "more\n"), write("b.txt", "b\n"));
  expect(paths(verdict)).toEqual(["a.txt", "b.txt"]);
  expect(verdict.diff).toContain("-old\n+new\n+more");
});

test("a follow-up that adds nothing earns no verdict for what it inherited", async () => {
  const { google, worker } = await rig();
  const one = worker({ verify: "true" });
  const { run } = await play(google, one, write("a.txt", "new\n"));
  const idle = await play(google, one, view("a.txt"));
  expect(idle).toMatchObject({ delivery: "no_change", change: null });
  expect(idle.notices).toContain(`The change to apply is still that of run ${run}.`);
  expect(paths(await play(google, one, write("b.txt", "b\n")))).toEqual(["a.txt", "b.txt"]);
});

test.for([
  ["was applied", ({ ledger, run }) => ledger.changes.move(run, ["pending"], "applied"), false],
  ["was rejected", ({ ledger, run }) => ledger.changes.move(run, ["pending"], "rejected"), true],
  ["no longer fits", ({ host }) => writeFiles(host.cwd, { "a.txt": "the user's\n" }), true],
])("once a change %s, the next run starts from the workspace and says so", async ([why, happen, warns]) => {
  const { google, host, worker } = await rig();
  const one = worker();
  const { run } = await play(google, one, write("a.txt", "new\n"));
  await happen({ host, run, ledger: await one.services.ledger() });
  const next = await play(google, one, write("b.txt", "b\n"));
  expect(paths(next)).toEqual(["b.txt"]);
  expect(next.notices.join()).toContain(why);
  expect("warning" in next.results[0]).toBe(warns);
});

test("a denied change is skipped, and the one before it is kept", async () => {
  const { google, worker } = await rig({
    files: { "locked.txt": "x\n", "spoil.sh": "echo y > locked.txt" },
    policy: { paths: [{ match: "locked.txt", on: "write", decision: "deny" }] },
  });
  const one = worker();
  await play(google, one, write("a.txt", "new\n"));
  expect((await play(google, one, bash("sh spoil.sh"))).delivery).toBe("refused");
  const next = await play(google, one, write("b.txt", "b\n"));
  expect([next.delivery, ...paths(next)]).toEqual(["unverified", "a.txt", "b.txt"]);
});

test("live mode edits the workspace", async () => {
  const { google, worker, read } = await rig();
  const one = worker({ mode: "live" });
  await play(google, one, write("a.txt", "new\n"));
  await play(google, one, append("a.txt", "more\n"));
  expect(read("a.txt")).toBe("new\nmore\n");
});

test("shadow mode tells the agent that nothing was run, also on a redelivery", async () => {
  const { google, worker, read } = await rig();
  const one = worker({ mode: "shadow" });
  const agent = google.start();
  const result = await agent.call(...write("a.txt", "new\n"));
  expect(result).toEqual({ isError: true, error: expect.stringMatching(/^Nothing was run/) });
  expect(await agent.redeliver(1)).toEqual(result);
  agent.end();
  expect(await one.verdict()).toMatchObject({
    delivery: null,
    change: null,
    calls: [{ outcome: "observed" }],
  });
  expect(read("a.txt")).toBe("old\n");
});

test.for([
  [{ event_type: "interaction.completed", status: { code: 13, message: "Out of steps" } }, "error"],
  [{ event_type: "interaction.status_update", status: "failed" }, "error"],
  [{ event_type: "interaction.status_update", status: "cancelled" }, "cancelled"],
  [{ event_type: "interaction.status_update", status: "completed" }, "unverified"],
])("the end %j gives %s", async ([event, delivery]) => {
  const { google, worker } = await rig();
  const one = worker();
  const agent = google.start();
  await agent.call(...write("a.txt", "new\n"));
  agent.end(event);
  expect((await one.verdict()).delivery).toBe(delivery);
});

test("an interaction that yields and comes back is one run", async () => {
  const { google, worker } = await rig();
  const one = worker();
  const agent = google.start();
  await agent.call(...write("a.txt", "new\n"));
  agent.yield();
  await eventually(() => agent.lease).toBeUndefined();
  await agent.call(...write("b.txt", "b\n"));
  agent.end();
  expect(await one.verdict()).toMatchObject({ agentStatus: "completed", calls: [{}, {}] });
});

test("one that stays away is judged without the agent's word, and can still go on", async () => {
  const { google, worker } = await rig();
  const one = worker({ timings: { quietMs: 30 }, verify: "true" });
  const agent = google.start();
  await agent.call(...write("a.txt", "new\n"));
  await agent.call("replace_file_content", {
    TargetFile: "hold.sh",
    TargetContent: "absent",
    ReplacementContent: "",
    StartLine: 1,
    EndLine: 1,
  });
  agent.yield();
  expect(await one.verdict()).toMatchObject({ agentStatus: null, delivery: "partial" });
  await agent.call(...write("b.txt", "b\n"));
  agent.end();
  const verdict = await one.verdict();
  expect([verdict.delivery, ...paths(verdict)]).toEqual(["partial", "a.txt", "b.txt"]);
});

test("a resumed interaction whose edits cannot be brought back is told, and does not succeed", async () => {
  const { google, host, worker } = await rig();
  const first = worker();
  const agent = google.start();
  await agent.call(...write("a.txt", "new\n"));
  await first.stop();
  writeFiles(host.cwd, { "a.txt": "the user's\n" });
  const second = worker({ verify: "true" });
  expect((await agent.call(...write("b.txt", "b\n"))).warning).toMatch(/^Earlier edits/);
  agent.end();
  expect((await second.verdict()).delivery).toBe("interrupted");
});

test("a resumed live interaction is not verified on its second half alone", async () => {
  const { google, worker } = await rig();
  const first = worker({ mode: "live" });
  const agent = google.start();
  await agent.call(...write("a.txt", "new\n"));
  await first.stop();
  const second = worker({ mode: "live", verify: "test -f b.txt" });
  await agent.call(...write("b.txt", "b\n"));
  agent.end();
  expect((await second.verdict()).delivery).toBe("unverified");
});

test("a call that could not be read keeps a resumed interaction incompatible", async () => {
  const { google, worker } = await rig();
  const first = worker();
  const agent = google.start();
  await agent.call("teleport", {});
  await first.stop();
  const second = worker({ verify: "true" });
  await agent.call(...write("b.txt", "b\n"));
  agent.end();
  expect(await second.verdict()).toMatchObject({
    delivery: "incompatible",
    reason: expect.stringContaining("teleport"),
  });
});

test("a running worker follows the rollout switch, unless it was given a dialect", async () => {
  const { google, host, worker } = await rig();
  const dialectOf = async (one) => {
    const { run } = await play(google, one, bash("cat a.txt"));
    return (await (await one.services.ledger()).runs.get(run)).dialect;
  };
  const following = worker();
  expect(await dialectOf(following)).toBe("antigravity-2026-09");
  const [old, now] = ["05", "09"].map((month) => `agent:antigravity-preview-${month}-2026`);
  await gravlock(host, ["rollout", "set", "--stable", old, "--candidate", now, "--phase", "shadow"]);
  expect(await dialectOf(following)).toBe("antigravity-2026-05");
  await following.stop();
  expect(await dialectOf(worker({ dialect: "antigravity-2026-09" }))).toBe("antigravity-2026-09");
});
