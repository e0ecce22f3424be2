import { join } from "node:path";
import { randomId } from "../../core/digest.ts";
import { foldersOf } from "../../core/folders.ts";
import type { Environment, Host } from "../../core/host.ts";
import { loadSettings, type SettingFlags, type Settings } from "../../core/settings.ts";

/** The variables whose values can be refused. */
const WITHOUT_STRICT: Environment = {
  GRAVLOCK_BACKEND: undefined,
  GEMINI_MCP_BACKEND: undefined,
  GRAVLOCK_WAIT: undefined,
  GOOGLE_GEMINI_BASE_URL: undefined,
};

/** The settings or, if they are broken, as much of them as loads, so that the rest can still be looked at. */
export function salvageSettings(host: Host, flags: SettingFlags): { settings: Settings; fault?: unknown } {
  const load = (env: Environment) => ({
    ...loadSettings({ ...host, env: { ...host.env, ...env } }, flags),
    folders: foldersOf(host),
  });
  const withoutFile = { GRAVLOCK_HOME: join(host.tmp, randomId()) };
  let fault: unknown;
  for (const env of [{}, WITHOUT_STRICT, withoutFile]) {
    try {
      return { settings: load(env), fault };
    } catch (error) {
      fault ??= error;
    }
  }
  // Only a flag can still be at fault, and that is for the command line to report.
  return { settings: load({ ...WITHOUT_STRICT, ...withoutFile }), fault };
}
