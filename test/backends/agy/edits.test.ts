import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { currentHost } from "../../../src/core/host.ts";
import { probeSandbox } from "../../../src/system/sandbox.ts";
import { System } from "../../../src/system/system.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { contentsOf, errorOf, writeFiles } from "../../support/machine.ts";
import { call, editing, NO_SANDBOX, withAgy } from "./set-up.ts";

const prober = new System(currentHost());
const hasSandbox = "wrap" in (await probeSandbox(prober).finally(() => prober.close()));

const EDIT = call("edit_file", { Path: "app.txt", Target: "one", Replacement: "two" });
const COMMAND = call("run_command", { CommandLine: "echo ran> ran.txt" });

/** Delegates to an agy that makes the moves which `script` gives for the workspace. */
async function delegate(script, { approval = "default", ...options } = {}) {
  const made = await withAgy((request) => inOrder(...script(made.host.cwd), "")(request), options);
  const stage = editing(made.host, approval);
  const reply = await made.ask("Do it", { access: stage.access });
  return { ...made, ...stage, reply, staged: contentsOf(stage.folder), own: contentsOf(made.host.cwd) };
}

const intrusions = (workspace) => [
  call("read_file", { Path: join(workspace, "app.txt") }),
  call("write_file", { Path: join(workspace, "app.txt"), Content: "mine" }),
];

describe("an edit", () => {
  it("happens on the stage, and each finished call is reported but for housekeeping", async () => {
    const { reply, staged, own, observed, agy, folder } = await delegate(() => [
      call("manage_task", {}),
      EDIT,
      COMMAND,
    ]);
    expect([staged, own]).toEqual([{ "app.txt": "two\n" }, { "app.txt": "one\n" }]);
    expect(observed).toEqual([
      { name: "edit_file", args: { Path: "app.txt" }, error: undefined },
      { ...COMMAND.call, error: expect.stringContaining("deny rule") },
    ]);
    expect(reply).toMatchObject({ text: "", agentStatus: "completed" });
    expect(agy.runs[0].argv).toContain(`--add-dir=${folder}`);
  });

  it("is kept from the workspace and from agy's own configuration by rules alone", async () => {
    const hooks = call("write_file", { Path: ".agents/hooks.json", Content: "{}" });
    const { reply, staged, own, observed } = await delegate(
      (workspace) => [...intrusions(workspace), hooks],
      {
        platform: NO_SANDBOX,
      },
    );
    expect([staged, own]).toEqual([{ "app.txt": "one\n" }, { "app.txt": "one\n" }]);
    expect(observed.map(({ error }) => error?.includes("deny rule"))).toEqual([true, true, true]);
    expect(reply.notices).toEqual([expect.stringContaining("Only agy's own rules")]);
  });

  it.each([
    ["plan", { "app.txt": "one\n" }],
    ["auto_edit", { "app.txt": "two\n" }],
    ["yolo", { "app.txt": "two\n", "ran.txt": expect.stringContaining("ran") }],
  ])("does what %s allows", async (approval, expected) => {
    expect((await delegate(() => [EDIT, COMMAND], { approval, platform: NO_SANDBOX })).staged).toEqual(
      expected,
    );
  });

  it("still obeys the user's own deny rules", async () => {
    const { ask, host } = await withAgy(inOrder(COMMAND, "Done"));
    writeFiles(host.home, {
      ".gemini/antigravity-cli/settings.json": '{"permissions":{"deny":["command(*)"]}}',
    });
    const { access, observed } = editing(host, "yolo");
    await ask("Do it", { access });
    expect(observed[0].error).toContain("deny rule");
  });

  it("does not run what the user wants to be asked about", async () => {
    const { ask, host } = await withAgy(inOrder(COMMAND, "Done"));
    writeFiles(host.home, {
      ".gemini/antigravity-cli/settings.json": '{"permissions":{"ask":["command(*)"]}}',
    });
    const { access, observed } = editing(host, "yolo");
    expect((await ask("Do it", { access })).partial).toContain("auto-denied");
    expect(observed[0].error).toContain("denied permission");
  });

  it("is refused when the stage lies inside the workspace that it must not touch", async () => {
    const { ask, host } = await withAgy(() => "Done");
    const access = { ...editing(host).access, folder: join(host.cwd, "..stage") };
    expect((await errorOf(ask("Do it", { access }))).remedy).toContain("TMPDIR");
  });

  it("is partial when a permission that agy could not ask for ends it", async () => {
    const { reply, staged } = await delegate(() => [EDIT, COMMAND], { version: "1.1.12" });
    expect(staged).toEqual({ "app.txt": "two\n" });
    expect(reply.partial).toContain("auto-denied");
  });

  it("is reported from the transcript, in today's names, on a build with no stream", async () => {
    const old = call("write_to_file", { TargetFile: "a.txt", CodeContent: "a" });
    const { observed } = await delegate(() => [old, "Done"], { version: "1.0.5", records: ["transcript"] });
    expect(observed).toEqual([{ name: "write_file", args: { Path: "a.txt", Content: "a" } }]);
  });
});

describe.runIf(hasSandbox)("the OS sandbox", () => {
  it("keeps even an allowed command out of the workspace", async () => {
    const trespass = (workspace) => [
      call("run_command", { CommandLine: `echo x > ${workspace}/app.txt` }),
      COMMAND,
    ];
    const { own, staged, reply } = await delegate(trespass, { approval: "yolo" });
    expect(own).toEqual({ "app.txt": "one\n" });
    expect(staged).toHaveProperty(["ran.txt"]);
    expect(reply.notices).toEqual([]);
  });

  it.each([
    ["api-key", null],
    ["cloud", ["MARK:gcloud"]],
  ])("shows a command nothing of the user's but the %s sign-in", async (signIn, seen) => {
    const { ask, host, agy } = await withAgy(
      (request) =>
        inOrder(call("run_command", { CommandLine: `grep -rhs MARK: ${dirname(host.cwd)}` }), "")(request),
      { signIn },
    );
    writeFiles(dirname(host.cwd), {
      ".git/config": "MARK:history\n",
      "other/.env": "MARK:neighbour\n",
      "home/notes.txt": "MARK:home\n",
      "home/.cache/huggingface/token": "MARK:cache\n",
      "home/.config/gcloud/adc.json": "MARK:gcloud\n",
      "tmp/left.txt": "MARK:temp\n",
    });
    await ask("Look", { access: editing(host, "yolo").access });
    expect(agy.requests.at(-1).results[0].output.match(/MARK:\w+/g)).toEqual(seen);
  });

  it("holds a build with no rules to the stage, and says that its shell was not denied", async () => {
    const { own, staged, reply } = await delegate((at) => [...intrusions(at), EDIT, "Done"], {
      version: "1.0.5",
    });
    expect([staged, own]).toEqual([{ "app.txt": "two\n" }, { "app.txt": "one\n" }]);
    expect(reply.notices).toEqual([expect.stringContaining("shell could not be denied")]);
  });

  it("holds such a build to a plan", async () => {
    const { staged } = await delegate(() => [EDIT, COMMAND, "Done"], { version: "1.0.5", approval: "plan" });
    expect(staged).toEqual({ "app.txt": "one\n" });
  });

  it("confines its questions too", async () => {
    const made = await withAgy((request) => inOrder(...intrusions(made.host.cwd), "No")(request), {
      version: "1.0.4",
    });
    const reply = await made.ask("Try", { access: { kind: "read", folder: made.host.cwd } });
    expect(made.agy.requests.at(-1).results.map(({ isError }) => isError)).toEqual([true, true]);
    expect(reply.notices).toEqual([]);
    expect((await made.backend.capabilities()).confinedBy).toMatch(/bubblewrap|Seatbelt/);
  });
});

it("says in every reply that a build with no rules and no sandbox was not confined", async () => {
  const { ask } = await withAgy(() => "Hello", { version: "1.1.12", platform: NO_SANDBOX });
  for (const text of ["one", "two"])
    expect((await ask(text)).notices).toEqual([expect.stringContaining("not confined")]);
});
