import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { startAssistantModel } from "../../stand-ins/assistants/index.ts";
import { folderWith, writeFiles } from "../../support/machine.ts";
import { gravlock, hostWith } from "../../support/product.ts";

const CLIENTS = process.env.GRAVLOCK_TEST_CLIENTS;

/** A machine with the real assistant installed, whose model makes these calls and then repeats their results. */
async function machineWith(name, calls = [], files = {}) {
  const { host } = await hostWith("api", ({ text }) => `The word is ${/word: (\S+)/.exec(text)?.[1]}.`, {
    files,
  });
  const model = await startAssistantModel(name, (results) => calls[results.length] ?? results.join("\n"));
  onTestFinished(model.close);
  writeFiles(host.home, model.files);
  const bin = resolve(CLIENTS, "node_modules/.bin");
  // The assistant gets none of gravlock's variables, so whatever the server needs has to come from setup.
  const env = {
    HOME: host.home,
    PATH: [bin, dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter),
    ...model.env,
  };
  Object.assign(host.env, env);
  const run = async (args, more = {}) => {
    const running = promisify(execFile)(join(bin, model.program), args, {
      cwd: host.cwd,
      env: { ...env, ...more },
    });
    onTestFinished(() => void running.child.kill());
    running.child.stdin.end();
    return (await running).stdout;
  };
  return { host, run, prompt: model.prompt };
}

describe.skipIf(!CLIENTS)(
  "the real assistants (scripts/install-clients.sh, then GRAVLOCK_TEST_CLIENTS)",
  () => {
    test.each(["claude-code", "codex"])("%s is set up, and gets an answer about a file", async (name) => {
      const word = randomUUID();
      const calls = [
        { tool: "ask-gemini", args: { prompt: "What is the word in @notes.txt?" } },
        { tool: "job", args: { action: "list" } },
      ];
      const { host, run, prompt } = await machineWith(name, calls, { "notes.txt": `word: ${word}\n` });
      const first = await gravlock(host, ["setup", name, "--yes", "--json"]);
      expect(first.json.clients).toMatchObject([
        { action: "add", applied: true, backend: "api", notices: [expect.stringContaining("free key")] },
      ]);
      const second = await gravlock(host, ["setup", name, "--yes", "--json"]);
      expect(second.json.clients).toMatchObject([{ action: "none", applied: false }]);

      const inherited = name === "claude-code" ? { GEMINI_API_KEY: host.env.GEMINI_API_KEY } : {};
      const said = await run(prompt("Ask Gemini."), inherited);
      expect(said).toContain(`The word is ${word}.`);
      expect(said).toMatch(/[0-9a-f]{16} .*ask.*done|[0-9a-f]{16} .*done.*ask/);
    });

    test("Claude Code's roots reach the server, and so does the name that earns it long pages", async () => {
      const word = "long".repeat(5000);
      const other = folderWith({ "notes.txt": `word: ${word}\n` });
      const calls = [{ tool: "ask-gemini", args: { prompt: "Read @notes.txt", workspace: other } }];
      const { host, run, prompt } = await machineWith("claude-code", calls);
      await gravlock(host, ["setup", "claude-code", "--yes"]);
      const said = await run([...prompt("Ask Gemini."), "--add-dir", other], {
        GEMINI_API_KEY: host.env.GEMINI_API_KEY,
      });
      expect(said).toContain(`The word is ${word}.`);
    });

    test("replaces the entry that `claude mcp add` made for this project", async () => {
      const { host, run } = await machineWith("claude-code");
      await run([
        "mcp",
        "add",
        "gemini-cli",
        "-e",
        "GEMINI_MCP_TIMEOUT=9",
        "--",
        "npx",
        "-y",
        "gemini-mcp-tool",
      ]);
      await gravlock(host, ["setup", "claude-code", "--yes"]);
      const config = JSON.parse(readFileSync(join(host.home, ".claude.json"), "utf8"));
      expect(config.projects[host.cwd].mcpServers).toEqual({});
      expect(config.mcpServers.gravlock.env.GEMINI_MCP_TIMEOUT).toBe("9");
    });

    test("replaces Codex's entry with its secret and forwarded variables, and refuses a broken config", async () => {
      const { host, run } = await machineWith("codex");
      const file = join(host.home, ".codex/config.toml");
      const secret = 'a "quoted" $& \\ value';
      appendFileSync(
        file,
        `[mcp_servers.old]\ncommand = "npx"\nargs = ["-y", "gemini-mcp-tool"]\nenv_vars = ["MINE"]\nenv = { OTHER = '${secret}' }\n`,
      );
      // A wrapper in front of the real Codex notes every command line.
      const spy = folderWith();
      const wrapper = `#!/bin/sh\necho "$@" >> "${spy}/lines"\nexec "${resolve(CLIENTS, "node_modules/.bin/codex")}" "$@"\n`;
      writeFileSync(join(spy, "codex"), wrapper, { mode: 0o755 });
      const env = { PATH: spy + delimiter + host.env.PATH };
      expect((await gravlock(host, ["setup", "codex", "--yes"], { env })).status).toBe(0);
      const lines = readFileSync(join(spy, "lines"), "utf8");
      expect(lines).toContain("mcp add gravlock");
      expect(lines).not.toMatch(new RegExp(`quoted|${host.env.GEMINI_API_KEY}`));
      expect(JSON.parse(await run(["mcp", "list", "--json"]))).toMatchObject([
        {
          name: "gravlock",
          transport: { env: { OTHER: secret }, env_vars: ["MINE"] },
        },
      ]);

      writeFiles(host.home, { ".codex/config.toml": `${readFileSync(file, "utf8")}key = unquoted-secret\n` });
      const { status, stderr } = await gravlock(host, ["setup", "codex", "--yes"]);
      expect(status).toBe(2);
      expect(stderr).toMatch(/config\.toml:\d+/);
      expect(stderr).not.toContain("unquoted-secret");
    });
  },
);
