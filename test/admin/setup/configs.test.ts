import fc from "fast-check";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { clientNamed } from "../../../src/admin/setup/clients.ts";
import { withoutValue, withValue } from "../../../src/admin/setup/config-file.ts";
import { isGeminiMcpTool } from "../../../src/admin/setup/entry.ts";

const HOSTS = {
  linux: { platform: "linux", home: "/home/a", cwd: "/", env: {} },
  macOS: { platform: "darwin", home: "/Users/a", cwd: "/", env: {} },
  Windows: { platform: "win32", home: "C:\\Users\\a", cwd: "C:\\", env: { APPDATA: "D:\\Roaming" } },
  moved: {
    platform: "linux",
    home: "/home/a",
    cwd: "/",
    env: { CLAUDE_CONFIG_DIR: "/c", CODEX_HOME: "/x", XDG_CONFIG_HOME: "/g" },
  },
};

test.each([
  ["claude-code", "Windows", "C:\\Users\\a\\.claude.json"],
  ["claude-code", "moved", "/c/.claude.json"],
  ["codex", "Windows", "C:\\Users\\a\\.codex\\config.toml"],
  ["codex", "moved", "/x/config.toml"],
  ["cursor", "macOS", "/Users/a/.cursor/mcp.json"],
  ["vscode", "linux", "/home/a/.config/Code/User/mcp.json"],
  ["vscode", "moved", "/g/Code/User/mcp.json"],
  ["vscode", "macOS", "/Users/a/Library/Application Support/Code/User/mcp.json"],
  ["vscode", "Windows", "D:\\Roaming\\Code\\User\\mcp.json"],
  ["claude-desktop", "macOS", "/Users/a/Library/Application Support/Claude/claude_desktop_config.json"],
  ["claude-desktop", "Windows", "D:\\Roaming\\Claude\\claude_desktop_config.json"],
])("finds the config of %s (%s)", (client, host, file) => {
  expect(clientNamed(client).configFile(HOSTS[host])).toBe(file);
});

test.each([
  [true, "npx", "-y", "gemini-mcp-tool"],
  [true, "cmd", "/c", "npx", "gemini-mcp-tool@1.1.8"],
  [true, "cmd.exe", "/c", "gemini-mcp"],
  [true, "bash", "-lc", "npx -y gemini-mcp-tool"],
  [true, "C:\\npm\\gemini-mcp.cmd"],
  [true, "node", "/usr/lib/node_modules/gemini-mcp-tool/dist/index.js"],
  [false, "npx", "gemini-mcp"],
  [false, "npx", "gemini-mcp-tool-fork"],
  [false, "npx", "server-filesystem", "/home/a/gemini-mcp-tool"],
])("knows gemini-mcp-tool by what it runs (%s, case %#)", (expected, command, ...args) => {
  expect(isGeminiMcpTool({ name: "any", command, args, env: {} })).toBe(expected);
});

test("adding one server and removing another keeps every other value and comment, in any layout", () => {
  const gap = fc.constantFrom("", " ", "\n  ", "\r\n\t", " /* note, */ ", " // note,\n", "\n// note,\r\n");
  const layout = fc.record({
    gaps: fc.array(gap, { minLength: 13, maxLength: 13 }),
    size: fc.integer({ min: 1, max: 3 }),
    gone: fc.nat(2),
    comma: fc.boolean(),
  });
  const notesIn = (text) => text.split("note,").length;
  const property = fc.property(layout, ({ gaps, size, gone, comma }) => {
    const names = ["a", "b", "c"].slice(0, size);
    const next = () => gaps.pop();
    const list = names.map((name) => `${next()}"${name}": {"x": [1]}${next()}`).join(",");
    const text = `${next()}{${next()}"s": {${list}${comma ? "," : ""}${next()}}${next()}}${next()}`;
    const edited = withoutValue(withValue(text, ["s", "new"], { y: 2 }), ["s", names[gone % size]]);
    const errors = [];
    const kept = names.filter((_, at) => at !== gone % size).map((name) => [name, { x: [1] }]);
    expect(parse(edited, errors, { allowTrailingComma: comma })).toEqual({
      s: { ...Object.fromEntries(kept), new: { y: 2 } },
    });
    expect([errors, notesIn(edited)]).toEqual([[], notesIn(text)]);
  });
  fc.assert(property, { seed: 4, numRuns: 1000 });
});

test.each(["", "\r\n", "// nothing yet", "{ /* none */ }"])("starts a list in %j", (text) => {
  const edited = withValue(text, ["s", "new"], 1);
  expect(parse(edited)).toEqual({ s: { new: 1 } });
  expect(edited).toContain(/\/[/*].*\w/.exec(text)?.[0] ?? "{");
});
