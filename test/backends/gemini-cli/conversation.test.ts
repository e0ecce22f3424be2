import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { inOrder } from "../../stand-ins/model.ts";
import { errorOf, folderWith } from "../../support/machine.ts";
import { accessTo, call, changeSettings, READ_TOOLS, shareRig } from "./rig.ts";

let rig;
shareRig({}, (shared) => {
  rig = shared;
  // A key in the environment is all that many users have.
  changeSettings(rig.host, ({ security, ...rest }) => rest);
});

test("a conversation passes between processes with nothing lost, and counts each turn's tokens", async () => {
  const first = await rig.ask("/one");
  const second = await rig.another().ask("? two", { conversation: first.conversation });
  const third = await rig.ask("three", { conversation: second.conversation, model: "gemini-4-neon" });
  expect(rig.requests.map(({ history }) => history)).toEqual([[], ["/one"], ["/one", "? two"]]);
  expect(third).toMatchObject({ text: "An answer.", model: "gemini-4-neon", usage: { output: 3 } });
});

test("it gains and loses its tools", async () => {
  const first = await rig.ask("one");
  const access = accessTo(folderWith({ "a.txt": "alpha" }));
  rig.model = inOrder(call("read_file", { file_path: "a.txt" }), ({ results }) => results[0].output);
  const second = await rig.ask("two", { conversation: first.conversation, access });
  expect(second.text).toBe('{"did":"read_file"}');
  expect(rig.requests[1].tools.sort()).toEqual(READ_TOOLS);

  rig.model = () => "Done.";
  await rig.ask("three", { conversation: second.conversation });
  expect(rig.requests.at(-1)).toMatchObject({ history: ["one", "two"], tools: [] });
});

test("it goes on from a session that the CLI filed under another folder", async () => {
  const { conversation } = await rig.ask("one");
  rig.host.env.GRAVLOCK_HOME += "-moved";
  expect((await rig.another().ask("two", { conversation })).conversation).toContain("-moved");
  expect(rig.requests.at(-1).history).toEqual(["one"]);
});

test("after a quota error it goes on with another model, without the failed turn", async () => {
  const { conversation } = await rig.ask("one");
  rig.model = ({ model }) => (model.includes("pro") ? { fail: "quota" } : "From Flash.");
  expect((await errorOf(rig.ask("two", { conversation, model: "pro" }))).code).toBe("quota_exhausted");
  const reply = await rig.ask("two", { conversation, model: "flash" });
  expect(reply).toMatchObject({ text: "From Flash.", model: "gemini-3.8-flash" });
  expect(rig.requests.at(-1).history).toEqual(["one"]);
});

test("a lost or foreign session is an error, never a fresh start", async () => {
  const { conversation } = await rig.ask("one");
  for (const lost of [randomUUID() + conversation.slice(36), `${randomUUID()}:/gone`, "latest:/x", "abc"]) {
    expect((await errorOf(rig.ask("two", { conversation: lost }))).code).toBe("unknown_session");
  }
  expect(rig.requests).toHaveLength(1);
});
