import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { readJsonFile } from "../../core/json-file.ts";
import { type Executable, findExecutable } from "../../system/executable.ts";
import type { BackendSetup, Installation } from "../backend.ts";
import { SIGN_IN_STEPS } from "./failures.ts";

const SIGN_INS: Record<string, Installation["signIn"]> = {
  "gemini-api-key": "api-key",
  "oauth-personal": "google",
  "vertex-ai": "cloud",
  "compute-default-credentials": "cloud",
  "cloud-shell": "cloud",
};

/** With no method in its settings, the CLI takes the first of these variables that is "true". */
const METHOD_VARIABLES = {
  GOOGLE_GENAI_USE_GCA: "oauth-personal",
  GOOGLE_GENAI_USE_VERTEXAI: "vertex-ai",
  GEMINI_CLI_USE_COMPUTE_ADC: "compute-default-credentials",
};

const settingsSchema = z.object({
  security: z.object({ auth: z.object({ selectedType: z.string() }) }),
});
const packageSchema = z.object({ name: z.literal("@google/gemini-cli"), version: z.string() });

export function locate({ system, settings }: BackendSetup): Executable {
  const override = settings.gemini.path;
  const found = findExecutable("gemini", system.host, { override });
  if (found) return found;
  const reason = override
    ? `Could not find the "gemini" executable. GEMINI_CLI_PATH (or geminiPath in config.json) names ${override}.`
    : 'Could not find the "gemini" executable. It is not on PATH or in the usual install folders.';
  const remedy = `Install it with "npm install -g @google/gemini-cli", or set GEMINI_CLI_PATH to where it is. ${SIGN_IN_STEPS}`;
  throw new GravlockError("not_installed", reason, remedy);
}

export function packagedVersion({ args: [script] }: Executable): string | undefined {
  return script && peek(join(dirname(script), "../package.json"), packageSchema)?.version;
}

/** The home folder as the CLI sees it. */
export function cliHome(host: Host): string {
  return host.env.GEMINI_CLI_HOME || host.home;
}

/** The CLI's name for the way it will sign in, and whether its own settings say so. */
export function authMethod({ system: { host }, settings }: BackendSetup): {
  name?: string;
  isSaved: boolean;
} {
  const saved = peek(join(cliHome(host), ".gemini/settings.json"), settingsSchema)?.security.auth
    .selectedType;
  if (saved) return { name: saved, isSaved: true };
  const [, name] = Object.entries(METHOD_VARIABLES).find(([variable]) => host.env[variable] === "true") ?? [];
  return { name: name ?? (settings.api.key && "gemini-api-key"), isSaved: false };
}

/** Whether the user's settings may add folders to every workspace. The CLI takes files that `peek` would not. */
export function includesFolders(host: Host): boolean {
  const file = join(cliHome(host), ".gemini/settings.json");
  return existsSync(file) && readFileSync(file, "utf8").includes('"includeDirectories"');
}

export function signInOf(setup: BackendSetup): Installation["signIn"] {
  const { name } = authMethod(setup);
  if (name) return SIGN_INS[name] ?? "unknown";
  // A key may be in one of the CLI's own files, which are not ours to read.
  const mayHoldKey = (file: string) => existsSync(join(cliHome(setup.system.host), file));
  return [".gemini/.env", ".env", ".gemini/settings.json"].some(mayHoldKey) ? "unknown" : "none";
}

/** Reads a JSON file of the CLI's. If it is broken, the CLI will say so itself. */
function peek<T>(file: string, schema: z.ZodType<T>): T | undefined {
  try {
    return readJsonFile(file, schema, "invalid_settings");
  } catch {
    return undefined;
  }
}
