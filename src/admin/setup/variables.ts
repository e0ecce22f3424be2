import { expandPath } from "../../core/folders.ts";
import type { Host } from "../../core/host.ts";
import type { Variables } from "./entry.ts";

const PATHS = [
  ...["GRAVLOCK_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "GEMINI_CLI_HOME"],
  ...["GOOGLE_APPLICATION_CREDENTIALS", "NODE_EXTRA_CA_CERTS"],
];
/** A path, or a name to look up. */
const PROGRAMS = ["AGY_CLI_PATH", "GEMINI_CLI_PATH"];
const VALUES = [
  ...["GRAVLOCK_BACKEND", "GRAVLOCK_MODEL", "GRAVLOCK_AGENT", "GRAVLOCK_WAIT", "GRAVLOCK_LEDGER_URL"],
  ...["GEMINI_MCP_BACKEND", "GEMINI_MCP_TIMEOUT", "GEMINI_MCP_DISABLE_PROGRESS"],
  ...["AGY_PRINT_TIMEOUT", "AGY_MCP_PTY", "AGY_ADC_AUTH"],
  ...["GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_USE_VERTEXAI"],
  ...["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"],
];

/** The settings in this shell that a server would lose, since most clients start it with next to none. */
export function carriedVariables(host: Host): Variables {
  const carried: Variables = {};
  for (const name of [...PATHS, ...PROGRAMS, ...VALUES]) {
    const value = host.env[name]?.trim();
    if (!value) continue;
    const isPath = PATHS.includes(name) || (PROGRAMS.includes(name) && /[\\/]/.test(value));
    carried[name] = isPath ? expandPath(value, host) : value;
  }
  return carried;
}

/** Whether a value may go on a command line or a screen. One that gravlock does not know could be a key. */
export function isPublic(name: string, value: string): boolean {
  if (isReference(value) || PATHS.includes(name) || PROGRAMS.includes(name)) return true;
  // An address can hold a password before its host, or in its query.
  return VALUES.includes(name) && !/[@?]/.test(value);
}

/** Whether the client fills the value in, as with `${env:NAME}`. */
export function isReference(value: string): boolean {
  return /^\$\{[\w:.-]+\}$/.test(value);
}
