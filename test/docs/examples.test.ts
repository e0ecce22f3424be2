// Runs the manual's examples. CONTRIBUTING.md says how to write one.
import { execFile, execFileSync } from "node:child_process";
import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { contentsOf, folderWith, testHost, writeFiles } from "../support/machine.ts";
import { BIN, hostWith } from "../support/product.ts";
import { sandbox } from "../support/sandbox.ts";
import { manualModel } from "./model.ts";
import { blocksOf, commandsOf, PAGES, PROJECT } from "./pages.ts";

const run = promisify(execFile);
const ID = /\b[0-9a-f]{16}\b/g;
/** What differs from one run to the next, beside ids. Token counts follow the wording of prompts. */
const VARYING = /\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|(?<=tokens: )[\d,]+ in, [\d,]+ out|\$\d+\.\d+/g;

const pagesWith = (language) => PAGES.filter((page) => blocksOf(page, [language]).length > 0);

// The project's usual check runs only in a sandbox.
describe.skipIf(!sandbox)("the shell examples print what is shown", () => {
  test.each(pagesWith("console"))("in %s", async (page) => {
    const terminal = await terminalInCart();
    const ids = new Map();
    for (const { language, text } of blocksOf(page, ["console", "diff", "jsonc"])) {
      if (language === "diff") terminal.patch(text);
      if (language === "jsonc") terminal.save(text);
      for (const { command, shown } of language === "console" ? commandsOf(text) : []) {
        const output = await terminal.type(command.replace(ID, (id) => ids.get(id) ?? id));
        expect(matches(output, shown, ids) ? shown : output, command).toBe(shown);
      }
    }
  });
});

test.each(pagesWith("js"))("the programs in %s print what their comments say", async (page) => {
  for (const { text } of blocksOf(page, ["js"])) {
    const { env, home, tmp } = testHost();
    // In the project's folder, "gravlock" is the built package.
    const output = await run(process.execPath, ["--input-type=module", "-e", text], { cwd: PROJECT, env });
    const promised = [...text.matchAll(/console\.log.*; \/\/ (.*)/g)].map(([, line]) => `${line}\n`);
    expect(output).toEqual({ stdout: promised.join(""), stderr: "" });
    expect([contentsOf(home), readdirSync(tmp)]).toEqual([{}, []]);
  }
});

test.each([
  ["a\nb\nc\n", "a\n…\n", true],
  ["a\nb\nc\n", "a\nb\n", false],
  ["a b\nc\n", "a …\n", false],
  ["delivery: unverified\n", "delivery: verified\n…\n", false],
  ["1111111111111111\n", "aaaaaaaaaaaaaaaa\n", true],
  ["2222222222222222\n", "aaaaaaaaaaaaaaaa\n", false],
])("whether %j is what %j shows", (output, shown, expected) => {
  expect(matches(output, shown, new Map([["a".repeat(16), "1".repeat(16)]]))).toBe(expected);
});

/** A shell in a committed copy of examples/cart, which the manual calls /code/cart. */
async function terminalInCart() {
  const { host } = await hostWith("api", manualModel);
  const code = dirname(host.cwd);
  cpSync(join(PROJECT, "examples"), code, { recursive: true });
  const cwd = join(code, "cart");
  const bin = folderWith();
  writeFileSync(join(bin, "gravlock"), `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`, {
    mode: 0o755,
  });
  const env = { ...host.env, PATH: bin + delimiter + host.env.PATH };
  const git = (args, input = "") => execFileSync("git", args.split(" "), { cwd, env, input });
  git("init -qb main");
  git("add .");
  git("config user.name test");
  git("config user.email test@example.com");
  git("commit -qF -", "Add the cart");

  let status = 0;
  return {
    patch: (diff) => git("apply --recount --unidiff-zero", diff),
    /** Writes a block whose first line names its file. */
    save(text) {
      const [, name] = /^\/\/ (config\.json|\.gravlock\.json)\n/.exec(text) ?? [];
      if (name) writeFiles(name === "config.json" ? env.GRAVLOCK_HOME : cwd, { [name]: text });
    },
    async type(command) {
      // Each command has a shell of its own, which starts with the last one's status for `echo $?`.
      const script = `exec 2>&1 </dev/null; (exit ${status}); ${command}`;
      const ended = await run("sh", ["-c", script], { cwd, env }).catch((error) => error);
      status = ended.code ?? 0;
      return ended.stdout.replaceAll(code, "/code");
    },
  };
}

/** `…` stands for any text in a line, or alone for any lines. `ids` learns the real id behind each shown one. */
function matches(output, shown, ids) {
  const fresh = [];
  const pattern = shown
    .replace(VARYING, "…")
    .replace(/[.*+?^${}()|[\]\\]/g, "\\$&")
    .replace(/^ *…\n/gm, "(?:.*\n)*")
    .replaceAll("…", ".*")
    .replace(ID, (id) => ids.get(id) ?? (fresh.push(id) && "([0-9a-f]{16})"));
  const found = new RegExp(`^${pattern}$`).exec(output);
  for (const [at, id] of found ? fresh.entries() : []) ids.set(id, found[at + 1]);
  return found !== null;
}
