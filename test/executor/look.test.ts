import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { look } from "../../src/executor/look.ts";
import { encodingRules } from "../../src/workspace/encodings.ts";
import { secretRules } from "../../src/workspace/secrets.ts";
import { Visibility } from "../../src/workspace/visibility.ts";
import { errorOf, folderWith, setUp, testHost } from "../support/machine.ts";

const KEY = ["AI", "za", "Q".repeat(35)].join("");
const armour = (edge) => `-----${edge} ${["PRIVATE", "KEY"].join(" ")}-----`;
const PEM = [armour("BEGIN"), "MIIE".repeat(16), "Zm9v".repeat(16), armour("END")].join("\n");

function workspace(files, rest = {}) {
  const { host, system } = setUp(testHost({ files }));
  const scope = {
    root: host.cwd,
    system,
    secrets: secretRules([]),
    visibility: new Visibility({
      system,
      workspace: host.cwd,
      mayRead: (path) => path !== "denied",
      encodingOf: encodingRules({ "*.old": "windows-1252" }),
    }),
    ...rest,
  };
  const doing = (kind, defaults) => (action) => look({ kind, path: ".", ...defaults, ...action }, scope);
  return {
    root: host.cwd,
    read: doing("read"),
    list: doing("list"),
    find: doing("find"),
    search: doing("search", { regex: false }),
  };
}

describe("read", () => {
  it("gives the chosen lines, by a path from the root", async () => {
    const { read, root } = workspace({ "s/a": "1\r\n2\r\n3" });
    const result = await read({ path: join(root, "s/a"), startLine: 2, endLine: 9 });
    expect(result).toEqual({ path: "s/a", content: "2\r\n3", start_line: 2, end_line: 3, total_lines: 3 });
    expect(await read({ path: "s/a", startLine: 4 })).toMatchObject({
      content: "",
      note: expect.stringContaining("3 lines"),
    });
  });

  it("names the next line of a long file, and loses nothing", async () => {
    const text = `${"x".repeat(99)}\n`.repeat(3000);
    const { read } = workspace({ a: text });
    const first = await read({ path: "a" });
    expect(first).toMatchObject({ truncated: true, end_line: 2621, next_line: 2622 });
    expect(first.content + (await read({ path: "a", startLine: first.next_line })).content).toBe(text);
  });

  it.each([1, 3, 5])("pages by %i bytes without splitting a character", async (byteLimit) => {
    const { read } = workspace({ a: Buffer.from("\ufeffa😀é\n漢", "utf16le") });
    let text = "";
    for (let byteOffset = 0; byteOffset !== undefined; ) {
      const page = await read({ path: "a", byteOffset, byteLimit });
      [text, byteOffset] = [text + page.content, page.next_offset];
    }
    expect(text).toBe("a😀é\n漢");
  });

  it("redacts a line from the middle of a key", async () => {
    const result = await workspace({ a: PEM }).read({ path: "a", startLine: 3, endLine: 3 });
    expect(result).toMatchObject({ content: "[gravlock-redacted:private-key]\n", redacted: 1 });
  });

  it.each([
    ["missing", "not_found"],
    ["bin/x", "not_found"],
    [".env", "protected_path"],
    ["denied", "protected_path"],
    ["../x", "outside_workspace"],
    ["bin", "not_text"],
    [".", "not_text"],
  ])("refuses %s", async (path, code) => {
    const { read } = workspace({ ".env": "x", denied: "x", bin: Buffer.of(0, 1, 2) });
    expect((await errorOf(read({ path }))).code).toBe(code);
  });

  it.skipIf(process.platform === "win32")("is not led by a link to a secret or out of the root", async () => {
    const { read, search, root } = workspace({ ".env": "needle", values: "x" });
    symlinkSync(".env", join(root, "notes"));
    symlinkSync("values", join(root, ".env.local"));
    symlinkSync(folderWith({ a: "needle" }), join(root, "out"));
    expect((await errorOf(read({ path: "notes" }))).code).toBe("protected_path");
    expect((await errorOf(read({ path: ".env.local" }))).code).toBe("protected_path");
    expect((await errorOf(read({ path: "out/a" }))).code).toBe("outside_workspace");
    expect((await search({ query: "needle" })).matches).toEqual([]);
  });
});

describe("list and find", () => {
  const files = {
    ".gitignore": "dist\nnode_modules",
    "node_modules/b.ts": "",
    ".env": "",
    "denied/a.ts": "",
    "dist/b.ts": "",
    "a.ts": "abc",
    "src/B.TS": "",
    "src/c.js": "",
    "src/deep/d.ts": "",
  };

  it("lists a folder and counts what it leaves out", async () => {
    expect(await workspace(files).list({ exclude: [".git*"] })).toEqual({
      path: ".",
      entries: [
        { name: "a.ts", is_dir: false, size: 3 },
        { name: "src", is_dir: true, size: 0 },
      ],
      withheld: 2,
      ignored: 2,
    });
  });

  it.each([
    [{ pattern: "*.ts" }, ["a.ts", "src/deep/d.ts"]],
    [{ pattern: "*.ts", ignoreCase: true, maxDepth: 2 }, ["a.ts", "src/B.TS"]],
    [{ pattern: "*.ts", includeIgnored: true, exclude: ["deep/"] }, ["a.ts", "node_modules/b.ts"]],
    [{ pattern: "*", type: "directory" }, ["src/", "src/deep/"]],
    [{ pattern: "", extensions: [".js"], type: "file" }, ["src/c.js"]],
    [{ pattern: "deep/*", path: "src" }, ["src/deep/d.ts"]],
    [{ pattern: "src/**/*.js", path: "src" }, ["src/c.js"]],
    [{ pattern: "./*.ts" }, ["a.ts"]],
    [{ pattern: "*", path: "node_modules" }, ["node_modules/b.ts"]],
  ])("finds %j", async (action, found) => {
    expect((await workspace(files).find(action)).files).toEqual(found);
  });

  it("takes round brackets in a glob as part of a name", async () => {
    const { find } = workspace({ "app/(shop)/a.ts": "", "app/shop/b.ts": "" });
    expect((await find({ pattern: "app/(shop)/*.ts" })).files).toEqual(["app/(shop)/a.ts"]);
  });

  it("refuses a glob that is too large or extended, and a file as a folder", async () => {
    const { find, list } = workspace(files);
    expect((await errorOf(find({ pattern: "{a,b}".repeat(20) }))).code).toBe("too_large");
    expect((await errorOf(find({ pattern: "*.@(ts|js)" }))).code).toBe("invalid_arguments");
    expect((await errorOf(list({ path: "a.ts" }))).code).toBe("not_found");
  });
});

describe("search", () => {
  const files = { "a.ts": "one\r\nTwo a.b\r\nthree two\r\n", "b.py": "two two\naxb\n", "-": "=x -y\n" };
  const brief = ({ matches }) => matches.map((hit) => `${hit.file}:${hit.line_number}:${hit.line}`);

  it.each([
    [{ query: "a.b" }, ["a.ts:2:Two a.b"]],
    [{ query: "a.b$", regex: true }, ["a.ts:2:Two a.b", "b.py:2:axb"]],
    [{ query: "=x -y" }, ["-:1:=x -y"]],
    [{ query: "two", ignoreCase: true, maxMatchesPerFile: 1 }, ["a.ts:2:Two a.b", "b.py:1:two two"]],
    [{ query: "two", include: ["*.py"] }, ["b.py:1:two two"]],
    [{ query: "two", include: ["!*.py"] }, ["a.ts:3:three two"]],
    [{ query: "two", exclude: ["a.*"] }, ["b.py:1:two two"]],
    [{ query: "two", fileType: "ts" }, ["a.ts:3:three two"]],
    [{ query: "two", path: "b.py", output: "matched-text" }, ["b.py:1:two", "b.py:1:two"]],
    [{ query: "one.Two", regex: true, multiline: true }, ["a.ts:1:one", "a.ts:2:Two a.b"]],
    [{ query: "one\nTwo" }, ["a.ts:1:one", "a.ts:2:Two a.b"]],
  ])("honours %j", async (action, hits) => {
    expect(brief(await workspace(files).search(action))).toEqual(hits);
  });

  it("gives files, counts and context", async () => {
    const { search } = workspace(files);
    expect(await search({ query: "o", output: "files" })).toEqual({ files: ["a.ts", "b.py"] });
    expect((await search({ query: "o", output: "counts" })).counts).toEqual([
      { file: "a.ts", count: 3 },
      { file: "b.py", count: 1 },
    ]);
    expect((await search({ query: "Two", before: 5, after: 1 })).matches).toMatchObject([
      { before: ["one"], after: ["three two"] },
    ]);
  });

  it("pages through more matches than one result holds", async () => {
    const { search } = workspace({ a: "x\n".repeat(200_000) });
    expect(await search({ query: "x" })).toMatchObject({ truncated: true, next_offset: 1000 });
    const page = await search({ query: "x", skip: 1000, maxMatches: 1 });
    expect(page).toMatchObject({ matches: [{ line_number: 1001 }], next_offset: 1001 });
  });

  it("keeps the order of files across batches", async () => {
    const names = Array.from({ length: 450 }, (_, at) => `f${1000 + at}`);
    const { system } = setUp(testHost({ platform: "win32" }));
    const root = folderWith(Object.fromEntries(names.map((name) => [name, "x"])));
    const { search } = workspace({}, { root, system });
    expect((await search({ query: "x", output: "files" })).files).toEqual(names);
  });

  it("cuts a long line around its match", async () => {
    const { matches } = await workspace({ a: `${"é".repeat(9000)}needle${"x".repeat(9000)}` }).search({
      query: "needle",
    });
    expect(matches[0].line).toMatch(
      /^\[8,900 characters left out\]é{100}needlex+\[8,606 characters left out\]$/,
    );
  });

  it("searches UTF-16 and a named encoding, and counts what it does not search", async () => {
    const encoded = {
      a: Buffer.from("\ufeffcafé noir", "utf16le"),
      "b.old": Buffer.from("café", "latin1"),
      c: Buffer.of(0, 1, 2),
    };
    const result = await workspace({ ...encoded, ".env": "café", denied: "café" }).search({ query: "café" });
    expect(brief(result)).toEqual(["a:1:café noir", "b.old:1:café"]);
    expect(result).toEqual({ matches: expect.anything(), binary: 1, withheld: 2 });
  });

  it("says which file did not all decode, as a read does, and gives the rest of it", async () => {
    const { search, read } = workspace({ log: Buffer.from("café\n語").subarray(0, -1) });
    const warning = expect.stringMatching(
      /^log has bytes that are not valid UTF-8, first on line 2.*"encodings"/,
    );
    expect(await search({ query: "café" })).toMatchObject({ matches: [{ line: "café" }], warning });
    expect(await search({ query: "語" })).toEqual({ matches: [], warning });
    expect(await read({ path: "log" })).toMatchObject({ content: "café\n\ufffd", warning });
  });

  it("redacts hits and their context", async () => {
    const result = await workspace({ a: `key = ${KEY}\n${PEM}` }).search({ query: "key =", after: 3 });
    expect(result.matches).toHaveLength(1);
    expect(JSON.stringify(result)).not.toMatch(/QQQ|MIIE|Zm9v/);
  });

  it.each([undefined, "files", "counts", "matched-text"])(
    "answers a right and a wrong guess at a secret alike (%s)",
    async (output) => {
      const { search } = workspace({ a: `key = ${KEY}\n` });
      for (const tail of ["", "|redacted"]) {
        const guess = (letter) => search({ query: KEY.slice(0, 6) + letter + tail, regex: true, output });
        expect(await guess("Q")).toEqual(await guess("R"));
      }
    },
  );

  it.each([
    { query: "(", regex: true },
    { query: "(", regex: true, include: ["none"] },
    { query: "\0" },
    { query: "a", fileType: "nope" },
  ])("refuses %j", async (action) => {
    expect((await errorOf(workspace(files).search(action))).code).toBe("invalid_arguments");
  });

  it("stops when it is cancelled", async () => {
    const controller = new AbortController();
    const searching = workspace(files, { signal: controller.signal }).search({ query: "a" });
    controller.abort();
    expect((await errorOf(searching)).code).toBe("cancelled");
  });
});
