import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readKnownFile } from "../../src/workspace/read-file.ts";
import { folderWith } from "../support/machine.ts";

test("a file is read by its known length only while it still has that length", () => {
  const file = join(folderWith({ a: "four" }), "a");
  expect([3, 4, 5].map((length) => readKnownFile(file, length)?.toString())).toEqual([
    undefined,
    "four",
    undefined,
  ]);
  expect(readKnownFile(`${file}-gone`, 0)).toBeUndefined();
});

test.skipIf(process.platform === "win32")("a pipe that has taken an empty file's place is not read", () => {
  const pipe = join(folderWith(), "pipe");
  execFileSync("mkfifo", [pipe]);
  expect(readKnownFile(pipe, 0)).toBeUndefined();
});
