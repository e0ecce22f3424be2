import { join } from "node:path";
import { expect, test } from "vitest";
import { foldersOf } from "../../src/core/folders.ts";
import { loadSettings } from "../../src/core/settings.ts";
import { errorOf, testHost, writeFiles } from "../support/machine.ts";

function withConfig(content) {
  const host = testHost();
  writeFiles(host.env.GRAVLOCK_HOME, { "config.json": content });
  return host;
}

test("flags come before the environment, and that before the config", () => {
  const config = { backend: ["gemini", "api"], model: "flash", roots: ["~/code", "near"] };
  const host = testHost({ config, env: { GEMINI_MCP_BACKEND: " Antigravity ", GRAVLOCK_MODEL: "" } });
  expect(loadSettings(testHost({ config })).backends).toEqual(["gemini", "api"]);
  expect(loadSettings(host)).toMatchObject({
    backends: ["agy"],
    models: ["flash"],
    roots: [join(host.home, "code"), join(host.env.GRAVLOCK_HOME, "near")],
  });
  expect(loadSettings(host, { backend: "api, agent" }).backends).toEqual(["api", "agent"]);
});

test("a program's relative path in the config starts from the config, and a bare name stays a name", () => {
  const host = testHost({
    config: { agyPath: "bin/agy", geminiPath: "gemini-next" },
    env: { AGY_CLI_PATH: "", GEMINI_CLI_PATH: "" },
  });
  expect(loadSettings(host)).toMatchObject({
    agy: { path: join(host.env.GRAVLOCK_HOME, "bin/agy") },
    gemini: { path: "gemini-next" },
  });
});

test.each([
  [undefined, 2_700_000, 0],
  ["0.5", 30_000, 0],
  ["soon", 2_700_000, 1],
  ["-1", 2_700_000, 1],
  ["1e9", 2 ** 31 - 1, 0],
])("GEMINI_MCP_TIMEOUT=%s gives %i ms", (value, timeoutMs, notices) => {
  const settings = loadSettings(testHost({ env: { GEMINI_MCP_TIMEOUT: value } }));
  expect([settings.timeoutMs, settings.notices.length]).toEqual([timeoutMs, notices]);
});

const CONFIG = '// mine\n\n{\n  "model": "prö", /* why */\n}\n';
test.each([
  ["comments and a trailing comma", CONFIG],
  ["a BOM and CRLF", `\ufeff${CONFIG.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${CONFIG}`, "utf16le")],
  ["a stray byte in a comment", Buffer.concat([Buffer.from("// caf\xe9\n", "latin1"), Buffer.from(CONFIG)])],
])("a config saved with %s reads like a clean one", (_, content) => {
  expect(loadSettings(withConfig(content)).models).toEqual(["prö"]);
});

test.each([
  ['{\n"model": "a"\n"wait": 1}', /line 3 is not valid JSON: comma expected/],
  [Buffer.from(CONFIG, "utf16le").swap16(), /in UTF-8 or with a BOM/],
  [Buffer.from(CONFIG, "latin1"), /not valid UTF-8, first on line 4/],
  ['{"encodings": {\n"*.txt": "klingon"}}', /line 2: encodings.\*.txt: expected an encoding such as/],
  ['{\n\n"modle": "a"}', /line 3: Unrecognized key: "modle"/],
  ['{"ledger": {\n"retentionDays": "14"}}', /line 2: ledger\.retentionDays: .*number/],
  ['{"wait": 1,\n"wait": 2}', /line 2: "wait" is set twice/],
  ['{"roots": ["C:\\temp"]}', /line 1: roots\.0: holds a control character/],
  ['{"workspaces": {"C:\\repos": {}}}', /line 1: .*holds a control character/s],
  ["[".repeat(100_000), /nested too deeply/],
  ["[".repeat(3000) + "]".repeat(3000), /nested too deeply/],
  [" ".repeat(2_000_000), /at most 1 MiB/],
])("a broken config is refused with its line (%#)", async (content, message) => {
  expect(await errorOf(() => loadSettings(withConfig(content)))).toMatchObject({
    code: "invalid_settings",
    message: expect.stringMatching(message),
  });
});

test.each([{ GRAVLOCK_WAIT: "long" }, { GOOGLE_GEMINI_BASE_URL: "localhost:8080" }])(
  "%j is refused by name",
  async (env) => {
    expect((await errorOf(() => loadSettings(testHost({ env })))).message).toContain(Object.keys(env)[0]);
  },
);

test.each([
  ["linux", "/home/u", {}, "/home/u/.config/gravlock/config.json", "/home/u/.local/state/gravlock"],
  [
    "linux",
    "/home/u",
    { XDG_CONFIG_HOME: "/c", XDG_STATE_HOME: "/s" },
    "/c/gravlock/config.json",
    "/s/gravlock",
  ],
  [
    "darwin",
    "/Users/u",
    {},
    "/Users/u/Library/Application Support/gravlock/config.json",
    "/Users/u/Library/Application Support/gravlock",
  ],
  [
    "win32",
    "C:\\Users\\u",
    { APPDATA: "D:\\R" },
    "D:\\R\\gravlock\\config.json",
    "C:\\Users\\u\\AppData\\Local\\gravlock",
  ],
  ["win32", "C:\\Users\\u", { GRAVLOCK_HOME: "~\\g" }, "C:\\Users\\u\\g\\config.json", "C:\\Users\\u\\g"],
])("on %s the folders are the platform's own (%#)", (platform, home, env, configFile, state) => {
  expect(foldersOf({ platform, home, env, cwd: home })).toEqual({ configFile, state });
});

test.each([
  [{ GOOGLE_API_KEY: "google", GEMINI_API_KEY: " " }, {}, "google"],
  [{ GOOGLE_API_KEY: "google", GEMINI_API_KEY: "gemini" }, {}, "gemini"],
  [{ GOOGLE_API_KEY: "google" }, { apiKey: "stored" }, "stored"],
  [{ GOOGLE_API_KEY: "google", GOOGLE_GENAI_USE_VERTEXAI: "true" }, {}, undefined],
])("with %j and %j, the key is %s", (env, config, key) => {
  expect(loadSettings(testHost({ env, config })).api.key).toBe(key);
});
