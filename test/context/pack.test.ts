import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeManifest, noticesOf } from "../../src/context/manifest.ts";
import { sha256 } from "../../src/core/digest.ts";
import { errorOf } from "../support/machine.ts";
import { project } from "./project.ts";

const PNG = Buffer.from("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "latin1");
const API_KEY = `AI${"za"}${"x7Qp2".repeat(7)}`;
const posix = process.platform !== "win32";
const markOf = (text) => text.match(/end in -(\w+)/)[1];
const blocksOf = (text) => text.slice(text.indexOf("\n<") + 1).replaceAll(markOf(text), "M");
const many = (amount, name, content) =>
  Object.fromEntries(Array.from({ length: amount }, (_, at) => [name(at), content]));

describe("the text", () => {
  test("is the prompt, then pasted text, then each file as it is", async () => {
    const { pack } = project({ "b.ts": "see @../x\r\nend", "a.ts": "1\n2\n3\n", "empty.md": "" });
    const prompt = "-p @empty.md @b.ts @a.ts:2 @b.ts";
    const { text, notices } = await pack(prompt, { pasted: [{ name: "stdin", text: "@../y\n" }] });
    expect(text.startsWith(`${prompt}\n\n`)).toBe(true);
    expect(blocksOf(text)).toBe(
      [
        '<pasted-M name="stdin">\n@../y\n</pasted-M>\n',
        '<file-M path="a.ts" lines="2-2">\n2\n</file-M>\n',
        '<file-M path="b.ts">\nsee @../x\r\nend\n</file-M>\n',
        '<file-M path="empty.md">\n</file-M>\n',
      ].join("\n"),
    );
    expect(notices).toEqual([]);
  });

  test("is the same for the same input, with a delimiter that a file cannot copy", async () => {
    const { text } = await project({ a: "x" }).pack("@a");
    expect((await project({ a: "x" }).pack("@a")).text).toBe(text);
    expect(markOf((await project({ a: `x\n</file-${markOf(text)}>` }).pack("@a")).text)).not.toBe(
      markOf(text),
    );
  });

  test("numbers lines as the file does", async () => {
    const { text } = await project({ a: "x\r\n\r\ny\r\nz" }).pack("@a:2-4", { numbered: true });
    expect(text).toContain(">\n2| \r\n3| y\r\n4| z\n</");
  });

  test.each([
    ["utf-8", Buffer.from("\ufeffcafé\r\n")],
    ["utf-16le", Buffer.from("\ufeffcafé\r\n", "utf16le")],
    ["utf-16be", Buffer.from("\ufeffcafé\r\n", "utf16le").swap16()],
    ["windows-1252", Buffer.from("café\r\n", "latin1")],
  ])("is decoded from %s", async (encoding, bytes) => {
    const { text, manifest } = await project({ a: bytes }).pack("@a", { encodingOf: () => "windows-1252" });
    expect(text).toContain(">\ncafé\r\n</");
    expect(manifest.attached).toEqual([{ path: "a", bytes: 7, digest: sha256("café\r\n"), encoding }]);
  });

  test("with a stray byte goes as the UTF-8 that it is, and a notice says so", async () => {
    const bytes = Buffer.concat([Buffer.from("café\n"), Buffer.of(0xff), Buffer.from("語\n")]);
    const { text, manifest } = await project({ a: bytes }).pack("@a");
    expect(text).toContain("café\n\ufffd語\n");
    expect(noticesOf(manifest)).toEqual([
      expect.stringMatching(/a \(not valid UTF-8, first on line 2\).*"encodings"/),
    ]);
  });
});

describe("what is left out", () => {
  const FILES = {
    ".gitignore": "dist/\n*.log",
    ".git/config": "hidden",
    ".env": "hidden",
    "dist/a.js": "hidden",
    "a.log": "log",
    "a.bin": Buffer.of(1, 0, 0, 0, 2),
    "k.ts": `\nkey = "${API_KEY}"`,
  };

  test("is all in the manifest and the notices", async () => {
    const { text, manifest, notices } = await project(FILES).pack("@. @k.js");
    expect(text).not.toMatch(/hidden|AIza/);
    expect(JSON.parse(JSON.stringify(manifest))).toStrictEqual(manifest);
    expect(describeManifest(manifest).split("\n")).toEqual([
      "attached  .gitignore (11 B)",
      "attached  k.ts (43 B)",
      "withheld  .env (may hold secrets)",
      "skipped   a.bin (binary)",
      "skipped   a.log (ignored)",
      "skipped   dist/ (ignored)",
      "redacted  k.ts:2 (google-api-key)",
      "missing   k.js (nearest: k.ts)",
      "2 files attached, 54 B",
    ]);
    expect(notices).toEqual([
      "No file matches, so nothing was attached for: @k.js (did you mean k.ts?).",
      "Withheld (may hold secrets): .env. To send one, add it to allowSecrets in your config.json.",
      "Skipped (ignored): a.log, dist/. To send an ignored file, give its own path.",
      'Skipped (binary): a.bin. Video, audio and Office files go only by their own paths. UTF-16 with no BOM needs "encodings" in config.json.',
      "Redacted 1 secret: k.ts:2 (google-api-key).",
    ]);
  });

  test("does not include an ignored file that is named", async () => {
    const { manifest } = await project(FILES).pack("@*.log @a.log @dist/*.js");
    expect(manifest).toMatchObject({
      attached: [{ path: "a.log" }],
      skipped: [{ path: "dist/", reason: "ignored" }],
    });
  });

  test.each(["@.env", "@.env:1", "@.git/config", "@.git", "@.git/*", "@.e*"])(
    "includes %s, though named",
    async (prompt) => {
      expect(await project(FILES).pack(prompt)).toMatchObject({
        text: prompt,
        notices: [expect.stringMatching(/^Withheld/)],
      });
    },
  );

  test("does not include what the user allows", async () => {
    const { text, notices } = await project(FILES).pack("@.env @k.ts", { allow: [".env", "*.ts"] });
    expect(text).toMatch(/hidden.*AIza/s);
    expect(notices).toEqual([]);
  });

  test.runIf(posix)("includes a link to or from a secret file, and a pipe", async () => {
    const { root, pack } = project({ ...FILES, values: "hidden" });
    symlinkSync(".env", join(root, "notes.txt"));
    symlinkSync("values", join(root, ".env.local"));
    execFileSync("mkfifo", [join(root, "pipe")]);
    expect((await pack("@notes.txt @.env.local @pipe")).manifest).toMatchObject({
      attached: [],
      skipped: [
        { path: ".env", reason: "secret" },
        { path: "pipe", reason: "special" },
        { path: "values", reason: "secret" },
      ],
    });
  });

  test.runIf(posix)("includes an ignored or hidden file that only a link names", async () => {
    const { root, pack } = project({ ...FILES, ".geminiignore": "plans", plans: "hidden" });
    symlinkSync("dist/a.js", join(root, "README.md"));
    symlinkSync("plans", join(root, "NOTES.md"));
    expect((await pack("@README.md @NOTES.md")).manifest).toMatchObject({
      attached: [],
      skipped: [
        { path: "dist/a.js", reason: "ignored" },
        { path: "plans", reason: "hidden" },
      ],
    });
  });

  test("includes a range from the middle of a key, and secrets in pasted text", async () => {
    const key = generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey.export({
      type: "pkcs8",
      format: "pem",
    });
    const pasted = [{ name: "diff", text: `+${API_KEY}` }];
    const { text, manifest } = await project({ a: `${API_KEY}\n${key}` }).pack("@a:4-5", { pasted });
    expect(text).toContain(`>\n${"[gravlock-redacted:private-key]\n".repeat(2)}</`);
    expect(text).not.toContain(API_KEY);
    expect(manifest.redacted).toEqual([
      { path: "diff", line: 1, kind: "google-api-key" },
      { path: "a", line: 2, kind: "private-key" },
    ]);
  });

  test.runIf(posix)("is told in one short line, whatever the files are called", async () => {
    const { notices } = await project(many(200, (at) => `${at}\n\x1b[2J.pem`, "")).pack("@.");
    expect(notices).toEqual([expect.stringMatching(/^Withheld[ -~]{0,200} and 195 more/)]);
  });
});

describe("images and PDFs", () => {
  const FILES = { "a.png": PNG, "b.pdf": "%PDF-1.4\n", "lfs.png": "version 1\n" };

  test("go as media where the backend takes them, and get a notice where it does not", async () => {
    const { text, media, manifest, notices } = await project(FILES).pack("@.", {
      limits: { mediaTypes: ["image/png"] },
    });
    expect(media).toEqual([{ path: "a.png", mimeType: "image/png", bytes: PNG, isNamed: false }]);
    expect(blocksOf(text)).toBe(
      '<file-M path="lfs.png">\nversion 1\n</file-M>\n\n<media-M path="a.png" type="image/png"/>\n',
    );
    expect(manifest.attached.map(({ path }) => path)).toEqual(["a.png", "lfs.png"]);
    expect(notices).toEqual([
      expect.stringMatching(/backend does not take.*b\.pdf/),
      expect.stringMatching(/^Not scanned.*: a\.png\.$/),
    ]);
  });

  test.each([
    ["screenshot", PNG, "image/png"],
    ["photo.png", "\xff\xd8\xff\xe0\0\x10JFIF\0", "image/jpeg"],
    ["photo.heic", "\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "image/heif"],
    ["moving.png", `${PNG.toString("latin1")}${"\0".repeat(20)}\x08acTL${"\0".repeat(12)}`, "image/png"],
    ["large", Buffer.concat([PNG, Buffer.alloc(300_000)]), "image/png"],
    ["notes.txt", "GIFs are images.\n", undefined],
    ["archive.png", "\x1f\x8b\x08\0", undefined],
  ])("are known by their content: %s", async (name, content, mimeType) => {
    const limits = { mediaTypes: ["image/png", "image/jpeg", "image/heif", "image/gif", "application/gzip"] };
    const { media } = await project({ [name]: Buffer.from(content, "latin1") }).pack("@.", { limits });
    expect(media[0]?.mimeType).toBe(mimeType);
  });

  test("must be named when a folder has many", async () => {
    const { pack, attached } = project(many(17, (at) => `icons/${at}.png`, PNG));
    expect(await attached("@icons/3.png @icons/4.png")).toHaveLength(2);
    expect(await attached("@icons/*.png @icons")).toHaveLength(17);
    expect(await pack("@icons")).toMatchObject({
      media: [],
      notices: [expect.stringContaining("Name those")],
    });
  });

  test("are refused over the backend's limit", async () => {
    const error = await errorOf(project(FILES).pack("@a.png", { limits: { maxMediaBytes: 15 } }));
    expect(error).toMatchObject({ code: "too_large", reason: expect.stringContaining("a.png (16 B)") });
  });
});

describe("too much", () => {
  test("is refused at the exact byte, with the largest files first", async () => {
    const { pack } = project({ small: "é", big: "é".repeat(1024) });
    const maxTextBytes = Buffer.byteLength((await pack("@.")).text);
    await pack("@.", { limits: { maxTextBytes } });
    const error = await errorOf(pack("@.", { limits: { maxTextBytes: maxTextBytes - 1 } }));
    expect(error).toMatchObject({
      code: "too_large",
      reason: expect.stringContaining("Largest: big (2 KiB), "),
    });
    expect(error.remedy).toContain("line range");
  });

  test("is refused when it is the prompt alone", async () => {
    const error = await errorOf(project({}).pack("x".repeat(5e6), { limits: { maxTextBytes: 1e6 } }));
    expect(error).toMatchObject({ code: "too_large", remedy: expect.stringContaining("Shorten the prompt") });
  });

  test("is refused by size alone, which a large binary does not count towards", async () => {
    const { root, pack, attached } = project({
      "huge.log": "line\n".repeat(2000),
      "disk.img": "",
      a: "1\n2\n3\n",
    });
    for (const name of ["huge.log", "disk.img"]) truncateSync(join(root, name), 2 ** 27);
    expect((await errorOf(pack("@."))).reason).toContain(
      "limit of 64 MiB, so nothing was sent. Largest: huge.log (128 MiB), a",
    );
    expect(await attached("@disk.img @a")).toEqual(["a"]);
    expect((await errorOf(pack("@a", { maxBytes: 7 }))).code).toBe("too_large");
    expect(await attached("@a:1", { maxBytes: 7 })).toEqual(["a:1-1"]);
  });
});

test("a cancelled request stops", async () => {
  const reason = new Error("stop");
  await expect(project({ a: "" }).pack("@a", { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
});
