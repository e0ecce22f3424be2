import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/core/settings.ts";
import { encodingRules } from "../../src/workspace/encodings.ts";
import { testGate } from "../support/gate.ts";
import { testHost, writeFiles } from "../support/machine.ts";

test.each([
  ["a.txt", "gbk"],
  ["deep/B.TXT", "gbk"],
  ["legacy/a.c", "shift_jis"],
  ["legacy/new/a.txt", "utf-8"],
  ["src/legacy/a.c", undefined],
])("%s has the encoding of the last glob that matches it", (path, encoding) => {
  const setting = { "*.txt": "gbk", "legacy/": "shift_jis", "legacy\\new\\**": "utf-8" };
  expect(encodingRules(setting)(path)).toBe(encoding);
});

test("an agent reads and edits a file in the encoding that the config names", async () => {
  const host = testHost({ files: { "a.c": Buffer.from("955c0a93fa0a", "hex") } });
  writeFiles(dirname(loadSettings(host).folders.configFile), {
    "config.json": '{ "encodings": { "*.c": "Shift_JIS" } }',
  });
  const { gate, handle, replace, finish } = await testGate({ host });
  expect((await handle("view_file", { AbsolutePath: "a.c" })).result.content).toBe("表\n日\n");
  await replace("a.c", "日", "本");
  expect(readFileSync(join(gate.folder, "a.c"), "hex")).toBe("955c0a967b0a");
  expect((await finish()).diff).toContain(" 表\n-日\n+本\n");
});
