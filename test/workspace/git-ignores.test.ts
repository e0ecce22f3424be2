import { execFileSync, spawnSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { GitIgnores } from "../../src/workspace/git/ignores.ts";
import { parentOf } from "../../src/workspace/walk.ts";
import { setUp, testHost, writeFiles } from "../support/machine.ts";

const FOLDERS = ["", "a/", "a/b/", "a/b/a/", "[id]/", "!d/", "#e f/"];
const NAMES = ["x", "X.log", "y.log", "b.c", "#n", "!n", "(n)+", "n ", "-"];
const FILES = FOLDERS.flatMap((folder) => NAMES.map((name) => folder + name));
const TRACKED = ["y.log", "a/b/x", "[id]/b.c"];

// `a**/x` is not among them: git 2.39 lets it cross folders, against its own manual.
const piece = fc.oneof(
  fc.constantFrom("a", "b", "x", "*", "**", "*.log", "y.log"),
  fc.constantFrom(
    ...["?", "?.*", "x*", "X*", "**.c", "***", "[ab]", "[!a]", "[^x]", "[a-x]", "[x-a]", "[a-]", "[]x]"],
    ...[
      "[[:upper:]]*",
      "[id]",
      "\\[id]",
      "[a",
      "\\#n",
      "#n",
      "\\!n",
      "!d",
      "(n)+",
      "n\\ ",
      "\\x",
      "#e f",
      "b.c",
    ],
  ),
);
const pattern = fc
  .tuple(
    fc.constantFrom("", "", "!", "/", "!/"),
    fc.array(piece, { minLength: 1, maxLength: 3 }),
    fc.constantFrom("", "", "", "/", " ", "/ ", "\r"),
  )
  .map(([start, pieces, end]) => start + pieces.join("/") + end);
const ignoreFile = fc.array(pattern, { maxLength: 3 }).map((lines) => `${lines.join("\n")}\n`);
const SOURCES = ["global", "exclude", "", "a/", "a/b/", "[id]/", "!d/"];
const rules = fc.record(Object.fromEntries(SOURCES.map((source) => [source, ignoreFile])));

function machine(files = {}) {
  const { host, system } = setUp(testHost({ files }));
  writeFiles(host.home, {
    ".gitconfig": "[user]\nname = t\nemail = t@example.com\n[core]\nexcludesFile = ~/mine\n",
  });
  const git = (cwd, ...args) => execFileSync("git", args, { cwd, env: host.env, stdio: "pipe" }).toString();
  const ours = async (folder, paths) => {
    const ignores = new GitIgnores({ system, folder, signal: undefined });
    for (const path of paths) await ignores.learn(parentOf(path));
    return paths.filter((path) => ignores.ignores(path));
  };
  git(host.cwd, "init");
  return { host, git, ours };
}

/** Each makes a repository, and gives its top, then the workspace that it is seen from if that differs. */
const LAYOUTS = {
  "a repository": ({ host }) => [host.cwd],
  "a repository that ignores case": ({ host, git }) => {
    git(host.cwd, "config", "core.ignoreCase", "true");
    return [host.cwd];
  },
  "a linked worktree": ({ host, git }) => {
    git(host.cwd, "commit", "--allow-empty", "-m", "first");
    git(host.cwd, "worktree", "add", "../linked");
    return [join(host.cwd, "../linked")];
  },
  "a submodule, from the repository around it": ({ host, git }) => {
    git(host.cwd, "init", "sub");
    git(join(host.cwd, "sub"), "commit", "--allow-empty", "-m", "first");
    git(host.cwd, "submodule", "add", "./sub", "sub");
    git(host.cwd, "submodule", "absorbgitdirs");
    writeFiles(host.cwd, { ".gitignore": "x\nsub\n" });
    return [join(host.cwd, "sub"), host.cwd];
  },
};

test.each(Object.keys(LAYOUTS))("agrees with git check-ignore in %s", async (layout) => {
  const made = machine();
  const { host, git, ours } = made;
  const [top, workspace = top] = LAYOUTS[layout](made);
  const prefix = top === workspace ? "" : "sub/";
  writeFiles(top, Object.fromEntries(FILES.map((path) => [path, ""])));
  git(top, "--literal-pathspecs", "add", "-f", ...TRACKED);
  const exclude = git(top, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude").trim();

  const agrees = async (texts) => {
    for (const [source, text] of Object.entries(texts)) {
      const file = { global: join(host.home, "mine"), exclude }[source] ?? join(top, source, ".gitignore");
      writeFiles("", { [file]: text });
    }
    const options = { cwd: top, env: host.env, input: FILES.join("\0") };
    const theirs = spawnSync("git", ["check-ignore", "-z", "--stdin"], options).stdout.toString().split("\0");
    const seen = (paths) => paths.map((path) => prefix + path);
    expect(await ours(workspace, seen(FILES))).toEqual(seen(theirs.slice(0, -1)));
  };
  const seed = Object.keys(LAYOUTS).indexOf(layout);
  await fc.assert(fc.asyncProperty(rules, agrees), {
    seed,
    numRuns: 20,
    endOnFailure: true,
  });
});

test("a subfolder as the workspace has the repository's rules, settings and tracked files", async () => {
  const paths = ["a.log", "kept.log", "b", "c", "d"];
  const { host, git, ours } = machine({ ".gitignore": "*.log\n", own: "/pkg/b\n", "pkg/kept.log": "" });
  writeFiles(host.home, { mine: "c\n", ".config/git/ignore": "d\n" });
  git(host.cwd, "add", "-f", "pkg/kept.log");
  expect(await ours(join(host.cwd, "pkg"), paths)).toEqual(["a.log", "c"]);
  git(host.cwd, "config", "core.excludesFile", "own");
  expect(await ours(join(host.cwd, "pkg"), paths)).toEqual(["a.log", "b"]);
});

test("like git, it follows no linked .gitignore, and takes a lone CR for part of a name", async () => {
  const { host, ours } = machine({ ".gitignore": "Icon\r\r\n", rules: "x\n", "a/x": "" });
  symlinkSync("../rules", join(host.cwd, "a/.gitignore"));
  expect(await ours(host.cwd, ["Icon", "a/x"])).toEqual([]);
});
