import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { childEnvironment } from "../../src/system/environment.ts";
import { findExecutable } from "../../src/system/executable.ts";
import { testHost, writeFiles } from "../support/machine.ts";

function install(folder, ...names) {
  for (const name of names) {
    writeFiles(folder, { [name]: "#!/bin/sh\n" });
    chmodSync(join(folder, name), 0o755);
  }
}

test("with a bare PATH it looks in version managers' folders, newest first", () => {
  const host = testHost({ platform: "darwin", env: { PATH: "" } });
  install(host.home, ".nvm/versions/node/v9.0.0/bin/tool", ".nvm/versions/node/v22.1.0/bin/tool");
  expect(findExecutable("tool", host).path).toBe(join(host.home, ".nvm/versions/node/v22.1.0/bin/tool"));
});

test("an override is the only place tried, and the current folder never supplies a program", () => {
  const host = testHost({ env: { PATH: ".:" } });
  install(host.cwd, "tool");
  expect(findExecutable("tool", host)).toBeUndefined();
  install(host.home, ".local/bin/tool", "mine/tool");
  expect(findExecutable("tool", host, { override: "~/mine/tool" }).path).toBe(join(host.home, "mine/tool"));
  expect(findExecutable("tool", host, { override: "/no/tool" })).toBeUndefined();
});

test("an npm link runs its script with this node, and an update changes the fingerprint", () => {
  const host = testHost();
  install(host.home, "lib/cli.js", ".local/bin/other");
  symlinkSync(join(host.home, "lib/cli.js"), join(host.home, ".local/bin/tool"));
  const found = findExecutable("tool", host);
  expect(found).toMatchObject({ command: process.execPath, args: [join(host.home, "lib/cli.js")] });
  writeFiles(host.home, { "lib/cli.js": "// a newer build\n" });
  expect(findExecutable("tool", host).fingerprint).not.toBe(found.fingerprint);
});

test("on Windows an npm shim runs its script with no cmd.exe, and the shell script beside it is passed over", () => {
  const host = testHost({ platform: "win32" });
  const npm = join(host.home, "npm");
  host.env = { Path: `"${npm}";C:\\Windows` };
  writeFiles(npm, {
    tool: "#!/bin/sh\n",
    "tool.cmd": '@ECHO off\r\n"%_prog%"  "%dp0%\\node_modules\\tool\\cli.js" %*\r\n',
    "node_modules/tool/cli.js": "",
  });
  expect(findExecutable("tool", host)).toMatchObject({
    command: process.execPath,
    args: [join(npm, "node_modules/tool/cli.js")],
  });
});

test("a provider's CLI gets Google's variables, a command gets none, and neither gets a client's keys", () => {
  const env = {
    Path: "p",
    https_proxy: "x",
    GEMINI_API_KEY: "g",
    ANTHROPIC_API_KEY: "a",
    NODE_OPTIONS: "n",
    MY_CA: "m",
    GEMINI_CLI_TRUST_WORKSPACE: "true",
  };
  expect(childEnvironment({ env }, "provider", ["MY_*"])).toEqual({
    Path: "p",
    https_proxy: "x",
    GEMINI_API_KEY: "g",
    MY_CA: "m",
    GRAVLOCK_NESTED: "1",
  });
  expect(childEnvironment({ env }, "command")).toEqual({ Path: "p", https_proxy: "x" });
});
