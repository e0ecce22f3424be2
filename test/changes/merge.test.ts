import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { mergeChange } from "../../src/changes/merge.ts";
import { mergeText } from "../../src/changes/merge-text.ts";
import { versionOf } from "../../src/core/change.ts";
import { folderWith } from "../support/machine.ts";

const file = (content, mode = 0o644) => versionOf("file", Buffer.from(content), mode);
const link = (target) => versionOf("symlink", Buffer.from(target), 0o777);
const lines = (letters) => [...letters].map((letter) => `${letter}\n`).join("");
const text = (letters, mode = 0o644) => file(lines(letters), mode);

/** What would be written, `undefined` for nothing, or the conflict. */
async function outcome(before, now, after, encoding = undefined) {
  const { files, conflicts } = await mergeChange(
    [{ path: "f", before, after }],
    () => now,
    () => encoding,
  );
  if (files[0]) expect(files[0].before?.digest).toBe(now?.digest);
  return conflicts[0]?.detail ?? files[0]?.after;
}

test.each([
  ["edits apart", text("abcde"), text("Xabcde"), text("abcdE"), text("XabcdE")],
  ["one line between", text("abc"), text("Abc"), text("abC"), text("AbC")],
  ["the same edit, and another", text("abcde"), text("Abcde"), text("AbcdE"), text("AbcdE")],
  ["only the same edit", text("abc"), text("aBc"), text("aBc"), undefined],
  ["the same edit among others of the user's", text("abcde"), text("AbcdE"), text("Abcde"), undefined],
  ["one line edited twice", text("abcd"), text("XabYd"), text("abZd"), "at line 4"],
  ["touching lines", text("abcd"), text("aBcd"), text("abCd"), "at lines 2-3"],
  ["two overlaps", text("abcde"), text("AbcdE"), text("XbcdY"), "at lines 1, 5"],
  ["lines removed and edited", text("abc"), text("ac"), text("aBc"), "at line 1"],
  ["a line that may be dropped once or twice", text("axxxb"), text("Aaxxb"), text("axxb"), undefined],
  ["a mode on each side", text("a"), text("a", 0o600), text("A", 0o744), text("A", 0o700)],
  ["a mode and an edit", text("a"), text("A"), text("a", 0o755), text("A", 0o755)],
  ["a binary's mode", file("\0a"), file("\0b"), file("\0a", 0o755), file("\0b", 0o755)],
  ["a binary", text("\0bc"), text("\0Bc"), text("\0bcd"), /binary/],
  ["a binary edited alike", file("\0a"), file("\0b"), file("\0b"), undefined],
  ["a link", link("a"), link("b"), link("c"), /links/],
  ["a link moved alike", link("a"), link("b"), link("b"), undefined],
  ["a file that became a link", text("a"), link("a\n"), text("A"), /links/],
  ["a file created twice", null, text("a"), text("ab"), "(created since)"],
  ["a file created alike", null, text("a", 0o664), text("a"), undefined],
  ["a file created alike, but as a program", null, text("a"), text("a", 0o755), "(created since)"],
  ["an edit of a deleted file", text("a"), null, text("A"), "(deleted since)"],
  ["a deletion of an edited file", text("a"), text("A"), null, /is to be deleted/],
  ["a file deleted twice", text("a"), null, null, undefined],
])("%s", async (_, before, now, after, wanted) => {
  const got = await outcome(before, now, after);
  expect(got).toEqual(wanted instanceof RegExp ? expect.stringMatching(wanted) : wanted);
});

const utf16 = (content) => Buffer.from(content, "utf16le");

test.each([
  ["mixed endings and no last one", (content) => Buffer.from(content)],
  ["a BOM", (content) => Buffer.from(`\ufeff${content}`)],
  ["Latin-1 that no setting names", (content) => Buffer.from(content, "latin1")],
  ["UTF-16", (content) => utf16(`\ufeff${content}\u0a0a`)],
  ["big-endian UTF-16", (content) => utf16(`\ufeff${content}`).swap16()],
  ["UTF-16 with no BOM", utf16, "utf-16le"],
])("every byte outside the edits stays, with %s", async (_, encode, encoding = undefined) => {
  const [before, now, after, merged] = ["a.z", "A.z", "a.Z", "A.Z"].map((ends) =>
    file(encode(ends.replace(".", "\r\ncafé\n\rb\r\n"))),
  );
  expect(await outcome(before, now, after, encoding)).toEqual(merged);
});

const crlf = (letters) => file(lines(letters).replaceAll("\n", "\r\n"));

test.each([
  ["to CRLF", text("abc"), crlf("Abc"), text("abCd"), crlf("AbCd")],
  ["to LF", crlf("abc"), text("abc"), crlf("aXbc"), text("aXbc")],
  ["with a real overlap", text("abcde"), crlf("abcdE"), text("abcdX"), "at line 5"],
  ["by both sides", text("abc"), crlf("Abc"), crlf("abC"), "at lines 1-3"],
])("line endings that were converted since, %s", async (_, before, now, after, wanted) => {
  expect(await outcome(before, now, after)).toEqual(wanted);
});

test("a file that was saved as UTF-16 since is not merged", async () => {
  const now = file(utf16(`\ufeff${lines("Abc")}`));
  expect(await outcome(text("abc"), now, text("abC"))).toMatch(/one encoding/);
});

test.each([
  ["bytes", `${"x".repeat(8 * 1024 * 1024)}\n`],
  ["lines", Array.from({ length: 100_000 }, (_, at) => `${at}\n`).join("")],
  ["equal lines between two edits", "}\n".repeat(4000)],
])("a file with too many %s is refused", async (_, middle) => {
  const [before, now, after] = ["a.b\nc\nd", "A.b\nc\nD", "a.B\nc\nd"].map((ends) =>
    file(ends.replace(".", `\n${middle}`)),
  );
  expect(await outcome(before, now, after)).toMatch(/too large or repetitive/);
});

test("a clean merge is never another than git's, even among many equal lines", () => {
  const some = (most) => fc.string({ unit: fc.constantFrom(..."aaabbc"), maxLength: most, size: "max" });
  const edits = fc.array(fc.tuple(fc.nat(20), fc.nat(2), some(2)), { minLength: 1, maxLength: 2 });
  const edited = (base, steps) =>
    steps.reduce((now, [at, gone, come]) => now.slice(0, at) + come + now.slice(at + gone), base);
  const cases = fc
    .sample(fc.noBias(fc.tuple(some(24), edits, edits)), { seed: 13, numRuns: 300 })
    .map(([base, ours, theirs]) => [base, edited(base, ours), edited(base, theirs)])
    .concat([["babbbababbbb", "bbbbaabbbbb", "babbbababaaabb"]])
    .map((sides) => sides.map(lines));
  const cwd = folderWith(
    Object.fromEntries(cases.flatMap((sides, at) => sides.map((side, nth) => [`${at}.${nth}`, side]))),
  );
  const input = cases.map((_, at) => `git merge-file -q ${at}.1 ${at}.0 ${at}.2; echo $?\n`).join("");
  const statuses = execFileSync("sh", { cwd, input, encoding: "utf8" }).split("\n");
  const clean = cases.flatMap(([base, now, changed], at) => {
    const merged = mergeText(base, now, changed);
    return statuses[at] === "0" && typeof merged === "string" ? { at, merged } : [];
  });
  for (const { at, merged } of clean) expect(merged).toBe(readFileSync(join(cwd, `${at}.1`), "utf8"));
  expect(clean.length).toBeGreaterThan(0.75 * statuses.filter((status) => status === "0").length);
});
