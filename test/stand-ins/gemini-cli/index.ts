import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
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
 * `sent` is the body of every request.
 */
export async function startGeminiCli(
  model: Model,
  { home }: { home: string },
): Promise<StandIn & { sent: string[] }> {
  mkdirSync(join(home, ".gemini"), { recursive: true });
  writeFileSync(join(home, ".gemini/settings.json"), JSON.stringify(SETTINGS));
  const { url, requests, sent, close } = await serveModel(model);
  const env = {
    GRAVLOCK_BACKEND: "gemini",
    GEMINI_CLI_PATH: REAL_CLI,
    GEMINI_API_KEY: "dummy",
    GOOGLE_GEMINI_BASE_URL: url,
  };
  return { env, requests, sent, close };
}
