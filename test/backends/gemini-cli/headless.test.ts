import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { cancelled } from "../../../src/core/errors.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { contentsOf, errorOf, folderWith } from "../../support/machine.ts";
import {
  accessTo,
  call,
  ESCAPES,
  markingSettings,
  READ_TOOLS,
  scratchesOf,
  shareRig,
  stalling,
  varied,
} from "./rig.ts";

let rig;
shareRig({ acp: false, limits: { retries: 0 } }, (shared) => {
  rig = shared;
});

test("a build without ACP is found out once, and lists its models", async () => {
  expect(await rig.backend.capabilities()).toMatchObject({
    channel: "stream-json",
    mediaTypes: [],
  });
  expect(await rig.backend.models()).toContain("gemini-3.8-flash");
  await rig.backend.models();
  expect(rig.children).toHaveLength(3);
});

test("text arrives as typed and never in argv, a long answer is whole, and the conversation goes on", async () => {
  const access = accessTo(folderWith({ "a.txt": "alpha", "MyComponent.ts": "" }));
  const text = "/init  @a.txt @.gemini/settings.json @settings me@x.org\r\n@Component({}) ";
  rig.model = () => varied(0, 250_000);
  const first = await rig.ask(text, { access });
  expect(rig.requests).toMatchObject([{ text: `The user's message follows.\n\n${text}` }]);
  expect(first).toMatchObject({ text: varied(0, 250_000), model: "gemini-3.8-flash", partial: undefined });
  expect(first.notices).toEqual([]);
  expect(JSON.stringify(rig.children.at(-1))).not.toContain("me@x.org");
  expect(rig.children.at(-1).args).toContain(first.conversation.slice(0, 36));

  rig.model = () => (rig.requests.length === 2 ? { say: "FIRST", fail: "broken-stream" } : "SECOND");
  const second = await rig.ask("--help me", { conversation: first.conversation, model: "flash" });
  expect(second.text).toBe("SECOND");
  expect(rig.requests.at(-1)).toMatchObject({ text: "--help me", history: [rig.requests[0].text] });
  expect(scratchesOf(rig.host)).toEqual([]);
});

test("a question can read, but cannot write, escape through plan mode or run hooks", async () => {
  const marks = folderWith();
  const access = accessTo(
    folderWith({ "a.txt": "alpha", ".gemini/settings.json": JSON.stringify(markingSettings(marks)) }),
  );
  const before = contentsOf(access.folder);
  const read = call("read_file", { file_path: `${access.folder}/a.txt` }, "Let me look.");
  rig.model = inOrder(read, ...ESCAPES, ({ results }) => results[0].output);
  expect(await rig.ask("Go", { access })).toMatchObject({ text: '{"did":"read_file"}', notices: [] });
  expect(rig.requests[0].tools.sort()).toEqual(READ_TOOLS);
  expect(contentsOf(access.folder)).toEqual(before);
  expect(readdirSync(marks)).toEqual([]);
});

test("edits and commands are the gate's, and calls that the CLI turns down are recorded", async () => {
  const access = accessTo(folderWith(), "edit");
  rig.model = inOrder(...ESCAPES, "Done.");
  expect((await rig.ask("Go", { access })).notices).toEqual([]);
  const namesBy = (who) => access.log.filter(({ by }) => by === who).map(({ name }) => name);
  expect(namesBy("gate")).toEqual(["write_file", "replace", "write_file", "run_shell_command"]);
  expect(namesBy("cli")).toEqual(["enter_plan_mode", "exit_plan_mode"]);
});

test.each([
  ["quota", "quota_exhausted"],
  ["capacity", "over_capacity"],
])("a %s failure is %s, with no wait for retries", async (fail, code) => {
  rig.model = () => ({ fail });
  expect((await errorOf(rig.ask("Go", { model: "pro" }))).code).toBe(code);
  expect(rig.requests).toHaveLength(1);
});

test("a lost session is an error", async () => {
  const conversation = `${randomUUID()}:${rig.children.at(-1).cwd}`;
  expect((await errorOf(rig.ask("Go", { conversation }))).code).toBe("unknown_session");
});

test("a cancel ends the process and keeps what was said", async () => {
  const stop = new AbortController();
  rig.model = stalling("So far");
  const onEvent = ({ type }) => type === "text" && stop.abort(cancelled());
  expect(await errorOf(rig.ask("Go", { signal: stop.signal, onEvent }))).toMatchObject({
    code: "cancelled",
    partialText: "So far",
  });
  expect(rig.children.at(-1).hasEnded).toBe(true);
});
