import { execFileSync } from "node:child_process";
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  renameSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { versionOf } from "../../src/core/change.ts";
import { commitEdit } from "../../src/executor/commit-edit.ts";
import { planEdit } from "../../src/executor/plan-edit.ts";
import { readVersion } from "../../src/executor/read-version.ts";
import { contentsOf, errorOf, folderWith } from "../support/machine.ts";

const file = (content) => versionOf("file", Buffer.from(content), 0o644);
const replace = (expected, replacement, rest = {}) => ({ kind: "replace", expected, replacement, ...rest });
const write = (content, ifExists = "overwrite") => ({ kind: "write", content, ifExists });
const several = (...edits) => ({ kind: "multi-replace", edits });
const lines = (startLine, endLine = startLine) => ({ startLine, endLine });
const plan = (content, action) => planEdit("a.txt", content === null ? null : file(content), action);
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const latin1 = (text) => Buffer.from(text, "latin1");
const MARKER = "[gravlock-redacted:google-api-key]";

describe("planning", () => {
  it.each([
    ["only the expected text of a wide window", "a\nb x\nc\n", replace("x", "y", lines(1, 3)), "a\nb y\nc\n"],
    ["the occurrence in the window", "x\nx\nx\n", replace("x", "y", lines(2)), "x\ny\nx\n"],
    ["all in the window", "x\nx x\nx\n", replace("x", "y", { ...lines(2), all: true }), "x\ny y\nx\n"],
    ["all, left to right", "aaa", replace("aa", "b", { all: true }), "ba"],
    ["text that ends with the window's newline", "a\nb\na\n", replace("a\n", "", lines(1)), "b\na\n"],
    ["a window that runs past the end", "a\nb", replace("b", "c", lines(2, 99)), "a\nc"],
    ["$& literally", "a", replace("a", "$& $$ $1"), "$& $$ $1"],
    ["Unicode", "é😀漢\n", replace("😀", "🎉"), "é🎉漢\n"],
    ["LF text in a CRLF file", "a\r\nb\r\n", replace("a\nb", "x\ny\nz"), "x\r\ny\r\nz\r\n"],
    ["CRLF text in an LF file", "a\nb\n", replace("a\r\nb", "x\r\ny"), "x\ny\n"],
    [
      "each place with its own ending",
      "x\r\nx\nx",
      replace("x", "1\n2", { all: true }),
      "1\r\n2\r\n1\n2\n1\n2",
    ],
    ["mixed lines that stay", "a\r\nb\nc\n", replace("a\nb\nc", "new\na\nb\nc"), "new\r\na\r\nb\nc\n"],
    ["in UTF-16", utf16("a\r\nb"), replace("a\nb", "é\nb"), utf16("é\r\nb")],
    [
      "a line between stray bytes",
      latin1("\xff\na b\n\xe8\xaa"),
      replace("a", "c"),
      latin1("\xff\nc b\n\xe8\xaa"),
    ],
    [
      "the first line of a cut log",
      latin1("\xef\xbb\xbfa\n\xe8"),
      replace("a", "c"),
      latin1("\xef\xbb\xbfc\n\xe8"),
    ],
    [
      "chunks by their first lines",
      "a\nb\n",
      several(replace("b", "c", lines(2)), replace("a", "b\nb")),
      "b\nb\nc\n",
    ],
    ["a whole file in its own format", utf16("a\r\n"), write("x\ny\n"), utf16("x\r\ny\r\n")],
    ["a whole file with one BOM", "\ufeffa\n", write("\ufeffb\n"), "\ufeffb\n"],
    ["a whole file with mixed endings", "a\r\nb\nc\r\n", write("a\nb\nC\n"), "a\r\nb\nC\r\n"],
    ["a binary as a whole", Buffer.of(0, 1, 2), write("text"), "text"],
    ["a new file as it is given", null, write("a\r\nb\n", "refuse"), "a\r\nb\n"],
    ["the end, to append", "a\r\n", write("b\n", "append"), "a\r\nb\r\n"],
    ["text beside a marker that was there", `${MARKER} a`, replace(" a", " b"), `${MARKER} b`],
  ])("replaces %s", (_, before, action, after) => {
    const { change, rangeMismatch } = plan(before, action);
    expect(change.after).toEqual(file(after));
    expect(rangeMismatch).toBe(false);
  });

  it("accepts a window that is too short for text that occurs once, and says so", () => {
    const planned = plan("a\nb\nc\n", replace("a\nb\nc", "x", lines(2)));
    expect(planned).toMatchObject({ rangeMismatch: true, replacements: 1, change: { after: file("x\n") } });
  });

  it.each([
    ["a stale line number", "a\nb\nc\n", replace("b\nc", "", lines(1)), "stale_edit", "now at lines 2-3"],
    ["a window past the end", "a\n", replace("a", "", lines(2)), "stale_edit", "now at line 1"],
    [
      "a short window on repeated text",
      "a\nb\na\nb",
      replace("a\nb", "", lines(1)),
      "stale_edit",
      "1-2, 3-4",
    ],
    ["other white space", "\ta\n", replace("  a", ""), "stale_edit", "anywhere"],
    ["text that appears twice", "x\ny\nx\n", replace("x", ""), "ambiguous_edit", "lines 1, 3"],
    ["text that overlaps itself", "aaa", replace("aa", ""), "ambiguous_edit", "line 1"],
    [
      "a long run of one letter",
      "a".repeat(2e6),
      replace(`${"a".repeat(5e4)}b${"a".repeat(5e4)}`, ""),
      "stale_edit",
      "anywhere",
    ],
    ["no expected text", "a", replace("", "b"), "invalid_arguments", "no text"],
    ["a backward range", "a", replace("a", "b", lines(8, 7)), "invalid_arguments", "8 to 7"],
    [
      "overlapping chunks",
      "abc",
      several(replace("ab", ""), replace("bc", "")),
      "invalid_arguments",
      "same text",
    ],
    ["one bad chunk", "abc", several(replace("a", ""), replace("z", "")), "stale_edit", "Chunk 2 of 2"],
    ["a missing file", null, replace("a", "b"), "not_found", "a.txt"],
    ["deleting a missing file", null, { kind: "delete" }, "not_found", "a.txt"],
    ["creating a file that exists", "", write("b", "refuse"), "already_exists", "a.txt"],
    ["a binary", Buffer.of(97, 0, 1), replace("a", "b"), "not_text", "binary"],
    ["a line with a stray byte", latin1("a\nb\xff"), replace("b", "c"), "not_text", "UTF-8, first on line 2"],
    ["writing over bytes that were not seen", latin1("é"), write("e"), "not_text", "not valid UTF-8"],
    ["UTF-8 in a file that may not be", latin1("é\na\n"), replace("a", "ü"), "not_text", "not valid UTF-8"],
    [
      "copying what stood for such bytes",
      latin1("é\na\n"),
      replace("a", "\ufffd"),
      "not_text",
      "not valid UTF-8",
    ],
    ["a lone surrogate", null, write("\ud83d"), "not_text", "surrogate"],
    ["half a character as expected text", "😀", replace("\ud83d", "x"), "not_text", "surrogate"],
    ["writing a marker back", "key", write(MARKER), "redacted_content", "marker"],
    ["expecting a marker", "key", replace(MARKER, ""), "redacted_content", "marker"],
    ["a huge result", "a".repeat(5e4), replace("a", "b".repeat(1e5), { all: true }), "too_large", "32 MiB"],
    ["too many replacements", "a".repeat(100_001), replace("a", "", { all: true }), "too_large", "100,000"],
  ])("refuses %s", async (_, before, action, code, words) => {
    expect(await errorOf(() => plan(before, action))).toMatchObject({
      code,
      reason: expect.stringContaining(words),
    });
  });

  // Shift JIS has two spellings of 纊, ed40 and fa5c, and writes the second.
  it.each([
    ["windows-1252", "636166e92080", replace("€", "“ü”"), "636166e92093fc94"],
    ["shift_jis", "955c5c0a", replace("\\", "日"), "955c93fa0a"],
    ["shift_jis", "ed400a61", replace("a", "日"), "ed400a93fa"],
    ["windows-1251", null, write("Я"), "df"],
  ])("writes %s where it is named", (encoding, before, action, after) => {
    const { change } = planEdit("a.txt", before && file(Buffer.from(before, "hex")), action, encoding);
    expect(change.after).toEqual(file(Buffer.from(after, "hex")));
  });

  it.each([
    ["windows-1252", "61", "😀", 'cannot hold "😀"'],
    ["shift_jis", "61", "¥", 'cannot hold "¥"'],
    ["shift_jis", "ed4061", "b", "two spellings"],
  ])("refuses what would be garbled in %s", (encoding, before, text, words) => {
    const edit = () => planEdit("a.txt", file(Buffer.from(before, "hex")), replace("a", text), encoding);
    expect(edit).toThrow(words);
  });

  it("keeps every byte that does not decode, or refuses", () => {
    const pieces = fc.array(fc.constantFrom("a", "\n", "\r\n", "\xff", "\xc3", "\xc3\xa9"), { maxLength: 8 });
    let edited = 0;
    const property = fc.property(pieces, pieces, fc.constantFrom("", "a", "y\nz"), (head, tail, text) => {
      const saved = (middle) => latin1(`\xfe\n${head.join("")}${middle}${tail.join("")}`);
      let after;
      try {
        after = plan(saved("X"), replace("X", text)).change.after;
      } catch (error) {
        return void expect(error.remedy).toContain('"encodings"');
      }
      edited++;
      const flat = (bytes) => bytes.toString("latin1").replace("y\r\nz", "y\nz");
      expect(flat(after.bytes)).toBe(flat(saved(text)));
    });
    fc.assert(property, { seed: 7, numRuns: 300 });
    expect(edited).toBeGreaterThan(50);
  });

  it("changes exactly the expected bytes, or nothing", () => {
    const tokens = (...choices) => fc.array(fc.constantFrom(...choices), { maxLength: 14 });
    const formats = fc.constantFrom(
      (text) => Buffer.from(text),
      (text) => Buffer.from(`\ufeff${text}`),
      utf16,
    );
    const line = fc.integer({ min: 1, max: 5 });
    const outcomes = new Set();
    const property = fc.property(
      tokens("a", "b", "😀", "\n", "\r\n"),
      fc.nat(13),
      fc.integer({ min: 1, max: 4 }),
      tokens("$&", "é", "\n"),
      line,
      line,
      formats,
      (old, from, length, added, one, other, encode) => {
        // The model of the rule works on tokens, by brute force, and shares nothing with the code.
        const flat = old.map((token) => (token === "\r\n" ? "\n" : token));
        const wanted = flat.slice(from % (old.length || 1)).slice(0, length);
        fc.pre(wanted.length > 0);
        const [start, end] = [Math.min(one, other), Math.max(one, other)];
        const lineOf = (at) => 1 + flat.slice(0, at).filter((token) => token === "\n").length;
        const all = [...flat.keys()].filter((at) => wanted.every((token, i) => flat[at + i] === token));
        const inside = all.filter((at) => lineOf(at) >= start && lineOf(at + wanted.length - 1) <= end);
        const touching = all.filter((at) => lineOf(at) <= end && lineOf(at + wanted.length - 1) >= start);
        const chosen = all.length === 1 ? touching : inside;
        const attempt = () =>
          plan(encode(old.join("")), replace(wanted.join(""), added.join(""), lines(start, end)));
        outcomes.add(`${Math.min(chosen.length, 2)} ${Math.min(inside.length, 1)}`);
        if (chosen.length !== 1)
          return void expect(attempt).toThrow(chosen.length ? /more than once/ : /now at/);

        const { change, rangeMismatch } = attempt();
        const [head, tail] = [
          old.slice(0, chosen[0]).join(""),
          old.slice(chosen[0] + wanted.length).join(""),
        ];
        const spellings = added.reduce(
          (texts, token) =>
            texts.flatMap((text) => (token === "\n" ? [`${text}\n`, `${text}\r\n`] : [text + token])),
          [""],
        );
        expect(spellings.some((middle) => encode(head + middle + tail).equals(change.after.bytes))).toBe(
          true,
        );
        expect(rangeMismatch).toBe(inside.length === 0);
      },
    );
    fc.assert(property, { seed: 3, numRuns: 2000 });
    expect([...outcomes].sort()).toEqual(["0 0", "1 0", "1 1", "2 1"]);
  });
});

describe("on disk", () => {
  const planned = (root, path, action) => planEdit(path, readVersion(join(root, path)), action).change;

  it("creates, edits and deletes, leaving nothing else behind", () => {
    const root = folderWith({ old: "x" });
    commitEdit(root, planned(root, "a/b/new", write("one", "refuse")), { durable: true });
    commitEdit(root, planned(root, "a/b/new", replace("one", "two")));
    commitEdit(root, planned(root, "old", { kind: "delete" }));
    expect(contentsOf(root)).toEqual({ "a/b/new": "two" });
  });

  it.each([
    ["edited", "a", replace("1", "2")],
    ["deleted", "a", { kind: "delete" }],
    ["created", "b", write("2", "refuse")],
  ])("keeps what another process saved to a file that was to be %s", async (_, path, action) => {
    const root = folderWith({ a: "1" });
    const change = planned(root, path, action);
    writeFileSync(join(root, path), "theirs");
    expect((await errorOf(() => commitEdit(root, change))).code).toBe("conflict");
    expect(contentsOf(root)).toEqual({ a: "1", [path]: "theirs" });
  });

  it("removes the folders that it made for a write that fails, and no others", async () => {
    const root = folderWith();
    mkdirSync(join(root, "old"));
    const change = planned(root, "old/new/deeper/a", write("x"));
    const error = await errorOf(() => commitEdit(root, change, { writer: "no/such/folder" }));
    expect(error.code).toBe("io_error");
    expect(readdirSync(root, { recursive: true })).toEqual(["old"]);
  });

  it("refuses a path that leaves the root, a file as a parent, a folder and a huge file", async () => {
    const root = folderWith({ "in/a": "1", big: "" });
    truncateSync(join(root, "big"), 33 * 2 ** 20);
    const outward = planned(root, "../b", write("x"));
    expect((await errorOf(() => commitEdit(join(root, "in"), outward))).code).toBe("outside_workspace");
    expect((await errorOf(() => commitEdit(root, planned(root, "in/a/b", write("x"))))).code).toBe(
      "io_error",
    );
    expect((await errorOf(() => readVersion(join(root, "in")))).code).toBe("not_text");
    expect((await errorOf(() => readVersion(join(root, "big")))).code).toBe("too_large");
    expect(readdirSync(root)).toEqual(["big", "in"]);
  });

  describe.skipIf(process.platform === "win32")("with modes, links and pipes", () => {
    it("keeps the mode", () => {
      const root = folderWith({ run: "a" });
      chmodSync(join(root, "run"), 0o751);
      commitEdit(root, planned(root, "run", write("b")));
      expect(statSync(join(root, "run")).mode & 0o777).toBe(0o751);
    });

    it.each([
      ["../away", "outside_workspace"],
      [".git", "conflict"],
    ])("is not redirected by a folder that became a link to %s", async (target, code) => {
      const root = join(folderWith({ "root/src/a": "1" }), "root");
      const change = planned(root, "src/a", write("2"));
      renameSync(join(root, "src"), join(root, target));
      symlinkSync(target, join(root, "src"));
      expect((await errorOf(() => commitEdit(root, change))).code).toBe(code);
      expect(contentsOf(join(root, target))).toEqual({ a: "1" });
    });

    it("deletes a link and not its target", () => {
      const root = folderWith({ a: "1" });
      symlinkSync("a", join(root, "link"));
      commitEdit(root, planned(root, "link", { kind: "delete" }));
      expect(contentsOf(root)).toEqual({ a: "1" });
    });

    it("does not wait on a pipe", async () => {
      const pipe = join(folderWith(), "pipe");
      execFileSync("mkfifo", [pipe]);
      expect((await errorOf(() => readVersion(pipe))).code).toBe("not_text");
    });
  });
});
