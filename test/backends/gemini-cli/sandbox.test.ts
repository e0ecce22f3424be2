import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { hasSandbox } from "../../../src/backends/gemini-cli/sandbox.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { contentsOf, folderWith, testHost } from "../../support/machine.ts";
import { accessTo, call, ownRig, READ_TOOLS } from "./rig.ts";

const onPosix = test.skipIf(process.platform === "win32");

/** The CLI's macOS path, with a `sandbox-exec` of our own that confines nothing. */
function rigWithSandbox(script) {
  const bin = folderWith();
  writeFileSync(join(bin, "sandbox-exec"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  writeFileSync(join(bin, "getconf"), `#!/bin/sh\necho '${bin}'\n`, { mode: 0o755 });
  return ownRig({ env: { GEMINI_SANDBOX: "sandbox-exec", PATH: bin + delimiter + process.env.PATH } });
}

const runThenSay = inOrder(
  call("run_shell_command", { command: "echo inside=$SANDBOX" }),
  ({ results }) => results[0].output,
);

onPosix("code runs inside the CLI's sandbox, also in a conversation that began outside it", async () => {
  const rig = await rigWithSandbox('while [ "$1" != sh ]; do shift; done; exec "$@"');
  expect((await rig.backend.capabilities()).runsCode).toBe(true);
  const first = await rig.ask("one");
  rig.model = runThenSay;
  const access = accessTo(folderWith(), "run-code");
  const reply = await rig.ask("two", { access, conversation: first.conversation });
  expect(reply).toMatchObject({ text: expect.stringContaining("inside=sandbox-exec"), notices: [] });
  expect(access.log).toMatchObject([{ name: "run_shell_command", error: undefined }]);
  expect(rig.children.at(-1).hasEnded).toBe(true);

  rig.model = () => "Done.";
  await rig.ask("three", { conversation: reply.conversation });
  expect(rig.requests.at(-1).history).toEqual(["one", "two"]);
});

onPosix("when the sandbox does not start, the turn is read-only and says why", async () => {
  const rig = await rigWithSandbox("echo 'No profile for you' >&2; exit 1");
  rig.model = runThenSay;
  const access = accessTo(folderWith(), "run-code");
  const { notices } = await rig.ask("Run", { access });
  expect(notices).toEqual([expect.stringMatching(/could read but not run code.*No profile for you/s)]);
  expect(rig.requests[0].tools.sort()).toEqual(READ_TOOLS);
  expect(contentsOf(access.folder)).toEqual({});
});

test.each([
  ["darwin", undefined, true],
  ["darwin", "false", false],
  ["win32", undefined, false],
  ["win32", "windows-native", true],
])("on %s with GEMINI_SANDBOX=%s, there is a sandbox to try: %s", (platform, GEMINI_SANDBOX, expected) => {
  expect(hasSandbox(testHost({ platform, env: { PATH: "", GEMINI_SANDBOX } }))).toBe(expected);
});
