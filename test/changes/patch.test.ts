import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { lostModes, patchOf } from "../../src/changes/patch.ts";
import { testHost } from "../support/machine.ts";
import { changeBetween, file, link, plant, snapshot } from "./write/trees.ts";

const CASES = Number(process.env.GRAVLOCK_TEST_PATCHES ?? 80);

const NAMES = [
  "a",
  "b c",
  " d ",
  'e"f',
  "g\\h",
  "i\nj",
  "k\tl",
  "é日😀",
  "-- m",
  "a b",
  "n\r",
  "o\x7f\u0085",
  "*",
];
const LINES = [
  "x\n",
  "y\n",
  "x\r\n",
  "\r",
  "\n",
  " \n",
  "\xe9\xff\n",
  "-- a/a\n",
  "\\ No newline\n",
  "@@ -1 +1 @@\n",
];

const path = fc
  .array(fc.constantFrom(...NAMES), { minLength: 1, maxLength: 2 })
  .map((parts) => parts.join("/"));
const lines = fc.array(fc.constantFrom(...LINES, "end", "\xef\xbb\xbf", "\x1b[2J"), {
  maxLength: 25,
  size: "max",
});
const text = (parts) => Buffer.from(parts.flat().join(""), "latin1");
const mode = fc.constantFrom(0o644, 0o755);
const version = fc.oneof(
  fc.constant(null),
  fc.constant(file("")),
  fc.tuple(lines.map(text), mode).map((args) => file(...args)),
  fc.uint8Array({ maxLength: 300, size: "max" }).map((bytes) => file(Buffer.from([0, ...bytes]))),
  fc.constantFrom(...NAMES).map(link),
);
const edit = fc
  .tuple(lines, lines, lines, lines, mode)
  .map(([a, b, c, d, mode]) => [file(text([a, b, c])), file(text([a, d, c, b.slice(0, 1)]), mode)]);
const pair = fc.oneof(fc.tuple(version, version), edit, fc.constant([file("m"), file("m", 0o755)]));
const trees = fc.array(fc.tuple(path, pair), { minLength: 1, maxLength: 8 });

/** Each case gets a folder, so that one patch and one run of git try them all. */
function sideOf(cases, side) {
  const tree = {};
  for (const [at, entries] of cases.entries()) {
    const own = [];
    for (const [name, versions] of entries) {
      const clashes = own.some((other) => `${other}/`.startsWith(`${name}/`) || name.startsWith(`${other}/`));
      if (!versions[side] || clashes) continue;
      own.push(name);
      tree[`${at}/${name}`] = versions[side];
    }
  }
  return tree;
}

// Git's files get the umask, so only the executable bit is compared.
const seenByGit = (folder) =>
  Object.entries(snapshot(folder))
    .filter(([name]) => !/(^|\/)\.git\/|\/$/.test(name))
    .map(([name, held]) => [name, held.replace(/^(\d)\d\d/, "$1")]);

test.skipIf(process.platform === "win32").each([
  ["outside a repository", 1, "", "sha1", false],
  ["in a repository's subfolder", 2, "sub dir/é/", "sha1", true],
  ["in a SHA-256 repository", 3, "", "sha256", true],
])("git apply turns any tree into any other, and back, %s", (_, seed, prefix, hash, isRepository) => {
  const cases = fc.sample(trees, { seed, numRuns: CASES });
  const [old, now] = [sideOf(cases, 0), sideOf(cases, 1)];
  const { cwd, env, tmp, home } = testHost();
  if (isRepository) execFileSync("git", ["init", "-q", `--object-format=${hash}`], { cwd, env });
  const workspace = plant(join(cwd, prefix), old);
  const apply = (files, ...flags) =>
    execFileSync("git", ["apply", "--whitespace=nowarn", ...flags], {
      cwd: workspace,
      env,
      input: patchOf(files, { prefix, hash }),
    });
  const files = changeBetween(old, now);
  expect(files.some(({ path }) => files.some((other) => other.path.startsWith(`${path}/`)))).toBe(true);
  apply(files);
  expect(seenByGit(workspace)).toEqual(seenByGit(plant(tmp, now)));
  // Git cannot reverse even its own patches where a path changes its kind.
  const edits = files.filter(({ before, after }) => before && before.kind === after?.kind);
  apply(edits, "--reverse");
  const reversed = Object.fromEntries(edits.map(({ path, before }) => [path, before]));
  expect(seenByGit(workspace)).toEqual(seenByGit(plant(home, { ...now, ...reversed })));
});

test("permissions that git does not keep are named", () => {
  const files = changeBetween(
    { closed: file("a"), run: file("b", 0o664) },
    { closed: file("a", 0o600), run: file("b", 0o775), key: file("c", 0o600), plain: file("d", 0o664) },
  );
  expect(lostModes(files)).toEqual([expect.stringMatching(/of closed, key\.$/)]);
  expect(patchOf(files.slice(0, 1), { prefix: "", hash: "sha1" })).toHaveLength(0);
});
