import { expect, test } from "vitest";
import { testGate } from "../support/gate.ts";
import { errorOf } from "../support/machine.ts";
import { project } from "./project.ts";

const SHOT = "Screenshot 2026-01-05 at 10.15.32\u202fAM.txt";
const TYPED = SHOT.replace("\u202f", " ");
const CAFE = "cafe\u0301/men\u00fa.md";
const FILES = { [SHOT]: "1\n2\n", [`v1.2/${SHOT}`]: "", [CAFE]: "" };

test.each([
  [`what is in @${TYPED}?`, SHOT],
  [`what is in @${SHOT} and why`, SHOT],
  [`@"${TYPED}"`, SHOT],
  [`@${TYPED}:2`, `${SHOT}:2-2`],
  [`@${SHOT.replaceAll(" ", "\\ ")}`, SHOT],
  [`@./v1.2/${TYPED}`, `v1.2/${SHOT}`],
  ['@"* AM.txt"', SHOT],
  ["@caf\u00e9/menu\u0301.md", CAFE],
  ["@caf\u00e9/*u\u0301.md", CAFE],
  ["@caf\u00e9", CAFE],
])("%s finds the file whose name looks the same", async (prompt, path) => {
  expect(await project(FILES).attached(prompt)).toEqual([path]);
});

test("the exact name wins, and two that only look like it are not chosen between", async () => {
  const { attached, pack } = project({ "a b": "", "a\u00a0b": "", "c\u00a0d": "", "c\u202fd": "" });
  expect(await attached("", { files: ["a b"] })).toEqual(["a b"]);
  expect((await errorOf(pack("", { files: ["c d"] }))).code).toBe("not_found");
});

test("a secret file is withheld under a name that looks like its own", async () => {
  const { manifest } = await project({ "my\u00a0app.env": "A=1" }).pack('@"my app.env"');
  expect(manifest).toMatchObject({ attached: [], skipped: [{ reason: "secret" }] });
});

test("a model reads and lists by such a name, under the rules for the real one", async () => {
  const policy = { paths: [{ match: "private\u00a0notes.txt", on: "read", decision: "deny" }] };
  const files = { ...FILES, "private\u00a0notes.txt": "hush" };
  const { handle, host } = await testGate({ files, policy, mode: "live" });
  const view = (path) => handle("view_file", { AbsolutePath: `${host.cwd}/${path}` });
  expect((await view(TYPED)).result).toMatchObject({ path: SHOT, content: "1\n2\n" });
  expect((await handle("list_dir", { DirectoryPath: "caf\u00e9" })).isError).toBe(false);
  expect((await view("private notes.txt")).code).toBe("policy_denied");
});
