import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { versionOf } from "../../src/core/change.ts";
import { diffOf } from "../../src/executor/diff.ts";
import { contentsOf, folderWith } from "../support/machine.ts";

const file = (content, mode = 0o644) =>
  content === null ? null : versionOf("file", Buffer.from(content), mode);
const link = (target) => versionOf("symlink", Buffer.from(target), 0o777);
const diff = (before, after) => diffOf({ path: "a", before, after });
const numbered = (length, line) => Array.from({ length }, (_, at) => `${line(at)}\n`).join("");

function applied(files, patch) {
  const cwd = folderWith(files);
  const flags = ["-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"];
  execFileSync("git", flags, { cwd, input: patch, env: { PATH: process.env.PATH } });
  return cwd;
}

it("shows an edit with three lines around it", () => {
  expect(diff(file("1\n2\n3\n4\n5\n6"), file("1\n2\n3\n4\nfive\n6"))).toEqual({
    text: "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -2,5 +2,5 @@\n 2\n 3\n 4\n-5\n+five\n 6\n\\ No newline at end of file\n",
    added: 1,
    removed: 1,
  });
});

it("gives patches that git applies, whatever the texts", () => {
  const piece = fc.constantFrom(
    "a\n",
    "b\n",
    "c\r\n",
    "\n",
    "é",
    "--- x\n",
    "\ufeff",
    "1\n2\n3\n4\n5\n6\n7\n",
  );
  const text = fc.option(fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join("")));
  const pairs = fc.sample(fc.tuple(text, text), { seed: 5, numRuns: 300 });
  const name = (at) => `${["plain", "with space", "é"][at % 3]}${at}`;
  const side = (which) =>
    Object.fromEntries(pairs.map((pair, at) => [name(at), pair[which]]).filter(([, each]) => each !== null));
  const patch = pairs.map(
    ([old, now], at) => diffOf({ path: name(at), before: file(old), after: file(now) }).text,
  );
  expect(contentsOf(applied(side(0), patch.join("")))).toEqual(contentsOf(folderWith(side(1))));
});

describe.skipIf(process.platform === "win32")("git also applies", () => {
  it("a file that becomes a link, and an odd name", () => {
    const path = 'q"\n\\';
    const patch = diff(file("x\n"), link("b")).text + diffOf({ path, before: null, after: file("y") }).text;
    expect(Object.values(contentsOf(applied({ a: "x\n" }, patch)))).toEqual(["-> b", "y"]);
  });
});

it.each([
  ["a mode", file("x"), file("x", 0o755), "old mode 100644\nnew mode 100755\n"],
  ["a binary", null, file(Buffer.of(0, 1, 2)), "Binary files /dev/null and b/a differ\n"],
  [
    "a new encoding",
    file("\ufeffé"),
    file(Buffer.from("\ufeffé", "utf16le")),
    "Binary files a/a and b/a differ\n",
  ],
  [
    "UTF-16 as text",
    file(Buffer.from("\ufeffa\n", "utf16le")),
    file(Buffer.from("\ufeffa\nb\n", "utf16le")),
    "+b\n",
  ],
])("describes %s", (_, before, after, words) => {
  expect(diff(before, after).text).toContain(words);
});

it("is empty when nothing changed", () => {
  expect(diff(file("x"), file("x"))).toEqual({ text: "", added: 0, removed: 0 });
});

it("keeps context after a removed line that is like those below it", () => {
  const [old, now] = [`x\na\n${"b\n".repeat(9)}`, `y\na\n${"b\n".repeat(8)}`];
  expect(contentsOf(applied({ a: old }, diff(file(old), file(now)).text))).toEqual({ a: now });
});

it("counts thousands of scattered edits in a large file exactly", () => {
  const edited = numbered(100_000, (at) => (at % 10 === 0 ? `new ${at}` : at));
  expect(diff(file(numbered(100_000, String)), file(edited))).toMatchObject({
    added: 10_000,
    removed: 10_000,
  });
});

it("still gives a true patch when two files are too different to compare", () => {
  const [old, now] = [numbered(20_000, String), numbered(20_000, (at) => 19_999 - at)];
  expect(contentsOf(applied({ a: old }, diff(file(old), file(now)).text))).toEqual({ a: now });
});

it("counts edits that lie hundreds of thousands of lines apart exactly", () => {
  const old = numbered(400_000, String);
  const now = `first\n${old.replace("\n250000\n", "\n")}last\n`;
  const patch = diff(file(old), file(now));
  expect(patch).toMatchObject({ added: 2, removed: 1 });
  expect(contentsOf(applied({ a: old }, patch.text)).a === now).toBe(true);
});
