import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { GravlockError } from "../../../src/core/errors.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { contentsOf, errorOf, folderWith } from "../../support/machine.ts";
import { accessTo, call, READ_TOOLS, shareRig } from "./rig.ts";

let rig;
shareRig({}, (shared) => {
  rig = shared;
});

const write = (file_path, content = "x") => call("write_file", { file_path, content });
const replace = (file_path, old_string, new_string) =>
  call("replace", { file_path, old_string, new_string, instruction: "Change it." });
const results = () => rig.requests.at(-1).results;

test("every write is the gate's, and the CLI's own calls are recorded in their place", async () => {
  const access = accessTo(folderWith({ "a.txt": "alpha\r\nbeta\r\n" }), "edit");
  const moves = [
    call("update_topic", { title: "Work" }),
    replace("a.txt", "absent", "x"),
    replace("a.txt", "beta", "gamma"),
    call("launch_rocket", { to: "Mars" }),
    write("deep/new.txt"),
    call("run_shell_command", { command: "echo x > shell.txt" }),
  ];
  rig.model = inOrder(...moves, "Done.");
  expect(await rig.ask("Edit", { access })).toMatchObject({ text: "Done.", notices: [] });
  expect(rig.requests[0].tools.sort()).toEqual([...READ_TOOLS, "replace", "write_file"]);
  expect(access.log).toEqual([
    { by: "cli", ...moves[1].call, error: expect.stringContaining("Could not find") },
    { by: "gate", name: "write_file", args: { file_path: "a.txt", content: "alpha\r\ngamma\r\n" } },
    { by: "cli", ...moves[3].call, error: expect.stringContaining("not found") },
    { by: "gate", ...moves[4].call },
    { by: "cli", ...moves[5].call, error: expect.stringContaining("not found") },
  ]);
  expect(contentsOf(access.folder)).toEqual({ "a.txt": "alpha\r\ngamma\r\n", "deep/new.txt": "x" });
});

test("a refusal reaches the model as a tool error, and the turn goes on", async () => {
  const access = accessTo(folderWith(), "edit");
  rig.model = inOrder(write("locked.txt"), write("free.txt"), "Done.");
  await rig.ask("Edit", { access });
  expect(results()).toMatchObject([
    { isError: true, output: expect.stringContaining("policy_denied: It is locked.") },
    { isError: false },
  ]);
  expect(contentsOf(access.folder)).toEqual({ "free.txt": "x" });
  expect(access.log.map(({ by }) => by)).toEqual(["gate", "gate"]);
});

test("a gate that fails ends the turn, where a refusal would not", async () => {
  const access = accessTo(folderWith(), "edit");
  access.tools.handle = () =>
    Promise.reject(new GravlockError("ledger_unavailable", "It is full.", "Make room."));
  rig.model = inOrder(write("a.txt"), "Done.");
  expect((await errorOf(rig.ask("Edit", { access }))).code).toBe("ledger_unavailable");
  expect(contentsOf(access.folder)).toEqual({});
});

test("an edit shows no secret file, and writes nothing off the stage", async () => {
  const outside = folderWith({ "theirs.txt": "first\nhidden words\n" });
  const files = { "server.pem": "first\nhidden words\n", "image.bin": "\0\0\0\x01\x02" };
  const access = accessTo(folderWith(files), "edit");
  symlinkSync(outside, join(access.folder, "link"), "junction");
  // The CLI counts its own temp folder as part of the workspace. The first error says where that is.
  let ownTemp;
  const intoOwnTemp = ({ results }) => {
    [, ownTemp] = /project temp directory: (.+)$/.exec(results[0].output);
    return write(join(ownTemp, "note.txt"));
  };
  rig.model = inOrder(
    write(join(outside, "new.txt")),
    intoOwnTemp,
    replace("link/theirs.txt", "first", "x"),
    replace("server.pem", "first", "x"),
    write("image.bin"),
    "Done.",
  );
  await rig.ask("Edit", { access });
  expect(results().map(({ isError }) => isError)).toEqual([true, true, true, true, true]);
  expect(results()[3].output).toContain("server.pem may hold secrets");
  expect(JSON.stringify(results())).not.toContain("hidden words");
  expect(access.log).toMatchObject(Array(5).fill({ by: "cli", error: expect.any(String) }));
  expect(contentsOf(outside)).toEqual({ "theirs.txt": "first\nhidden words\n" });
  expect(existsSync(join(ownTemp, "note.txt"))).toBe(false);
});

test("a second attempt goes on from the first, whose calls are not recorded again", async () => {
  const access = accessTo(folderWith({ "a.txt": "one\n" }), "edit");
  rig.model = inOrder(call("read_file", { file_path: "a.txt" }), replace("a.txt", "one", "two"), "Done.");
  const { conversation } = await rig.ask("Edit", { access });
  rig.model = inOrder(replace("a.txt", "two", "three"), "Done again.");
  await rig.ask("It failed", { access, conversation });
  expect(rig.requests.at(-1).history).toEqual(["Edit"]);
  expect(access.log.map(({ name }) => name)).toEqual(["read_file", "write_file", "write_file"]);
  expect(contentsOf(access.folder)).toEqual({ "a.txt": "three\n" });
});

test("yolo runs commands, with a notice, in a process that ends with the turn", async () => {
  const access = accessTo(folderWith(), "edit", "yolo");
  const command = call("run_shell_command", { command: "echo ran > shell.txt" });
  rig.model = inOrder(command, write("locked.txt"), "Done.");
  expect((await rig.ask("Run", { access })).notices).toEqual([expect.stringContaining("yolo")]);
  expect(Object.keys(contentsOf(access.folder))).toEqual(["shell.txt"]);
  expect(access.log).toMatchObject([{ by: "cli", ...command.call, error: undefined }, { by: "gate" }]);
  expect(rig.children.at(-1).hasEnded).toBe(true);
});
