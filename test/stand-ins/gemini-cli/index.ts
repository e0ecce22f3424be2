import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Model, StandIn } from "../model.ts";
import { serveModel } from "./server.ts";

const REAL_CLI = join(
  dirname(createRequire(import.meta.url).resolve("@google/gemini-cli/package.json")),
  "bundle/gemini.js",
);

const SETTINGS = {
  security: { auth: { selectedType: "gemini-api-key" } },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
};

/**
 * The real Gemini CLI, with a scripted model on loopback. `home` must be the HOME of whatever runs it.
 * With `acp: false` the CLI stands behind a wrapper that knows no `--acp`. `sent` is the body of every request.
 */
export async function startGeminiCli(
  model: Model,
  options: { home: string; acp?: boolean },
): Promise<StandIn & { sent: string[] }> {
  const { home, acp = true } = options;
  mkdirSync(join(home, ".gemini"), { recursive: true });
  writeFileSync(join(home, ".gemini/settings.json"), JSON.stringify(SETTINGS));
  const { url, requests, sent, close } = await serveModel(model);
  const env = {
    GRAVLOCK_BACKEND: "gemini",
    GEMINI_CLI_PATH: acp ? REAL_CLI : writeOlderCli(home, ["--acp", "--experimental-acp"]),
    GEMINI_API_KEY: "dummy",
    GOOGLE_GEMINI_BASE_URL: url,
  };
  return { env, requests, sent, close };
}

/** Writes a program that is the real CLI, except that it refuses these flags and its help lacks them. */
function writeOlderCli(folder: string, missing: string[]): string {
  const file = join(folder, "older-gemini.mjs");
  const source = `#!/usr/bin/env node
const missing = ${JSON.stringify(missing)};
const unknown = process.argv.find((arg) => missing.includes(arg.split("=")[0]));
if (unknown) {
  console.error("Unknown argument: " + unknown.slice(2));
  process.exit(1);
}
if (process.argv.includes("--help")) {
  const write = process.stdout.write.bind(process.stdout);
  const isKept = (line) => !missing.some((flag) => line.includes(flag));
  process.stdout.write = (text, ...rest) => write(String(text).split("\\n").filter(isKept).join("\\n"), ...rest);
}
await import(${JSON.stringify(pathToFileURL(REAL_CLI).href)});
`;
  writeFileSync(file, source, { mode: 0o755 });
  return file;
}
