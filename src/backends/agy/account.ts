import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { readJsonFile } from "../../core/json-file.ts";
import { parseJson } from "../../formats/json.ts";
import type { BackendSetup, Installation } from "../backend.ts";
import type { AgyBuild } from "./build.ts";

const withApiKey = z.object({ modelProvider: z.literal("gemini") });
const rules = z.array(z.string()).nullish();
const withRules = z.object({ permissions: z.object({ deny: rules, ask: rules }).nullish() });

export function dataFolder(host: Host): string {
  return join(host.home, ".gemini", "antigravity-cli");
}

export function settingsFile(host: Host): string {
  return join(dataFolder(host), "settings.json");
}

/**
 * How agy will sign in, from its settings and variables alone. Taking a personal sign-in for anything else
 * could cost the user their account, so whatever agy itself might not honour counts for nothing: a setting
 * that its build predates, a file that is not strict JSON, any spelling but the known one.
 */
export function signInOf(build: AgyBuild, setup: BackendSetup): Pick<Installation, "signIn" | "problem"> {
  const { host } = setup.system;
  if (build.has("apiKeySignIn") && withApiKey.safeParse(parseJson(settingsText(host))).success) {
    if (setup.settings.api.key) return { signIn: "api-key", problem: undefined };
    const reason = `${settingsFile(host)} tells agy to use an API key, but GEMINI_API_KEY is not set.`;
    const remedy = "Set it in the environment that starts gravlock.";
    return { signIn: "none", problem: new GravlockError("signed_out", reason, remedy) };
  }
  const isCloud = build.has("cloudSignIn") && host.env.AGY_ADC_AUTH === "true";
  return { signIn: isCloud ? "cloud" : "google", problem: undefined };
}

/** The user's own restrictions, which the rules that we pass would otherwise replace. */
export function ownRules(host: Host): { deny: string[]; ask: string[] | undefined } {
  const { deny, ask } = readJsonFile(settingsFile(host), withRules, "invalid_settings")?.permissions ?? {};
  return { deny: deny ?? [], ask: ask ?? undefined };
}

export function settingsText(host: Host): string {
  try {
    return readFileSync(settingsFile(host), "utf8");
  } catch {
    return "";
  }
}
