import type { Host } from "../../core/host.ts";
import { apiKeyOf, loadSettings, type Settings } from "../../core/settings.ts";
import type { Client } from "./clients.ts";
import { isReference, type ServerVariables } from "./entry.ts";

const KEY = "GEMINI_API_KEY";

interface KeyRequest {
  /** A key that the user has just typed in order to have it stored. */
  typedKey?: string;
  confirm(question: string): Promise<boolean>;
}

interface KeyPlan {
  /** The entry's variables, less a key that moves out of them. */
  env: ServerVariables;
  toStore: string | undefined;
  /** The settings that the server will have. */
  settings: Settings;
  notices: string[];
}

/** Works out how the server gets its key. One that is in gravlock's own entry was put there on purpose, and stays. */
export async function planKey(
  client: Client,
  env: ServerVariables,
  ownEnv: ServerVariables,
  request: KeyRequest,
  host: Host,
): Promise<KeyPlan> {
  const { [KEY]: inEntry, ...others } = env;
  const known = Object.fromEntries(Object.entries(others).filter(([, value]) => !isReference(value)));
  const settings = loadSettings({
    ...host,
    env: { ...host.env, [KEY]: undefined, GOOGLE_API_KEY: undefined, GRAVLOCK_BACKEND: undefined, ...known },
  });
  const { configFile } = settings.folders;
  const stored = settings.api.key;
  const inShell = apiKeyOf(host.env, stored);
  const plan = (key: string | undefined, rest: Partial<KeyPlan> = {}): KeyPlan => {
    const served = { ...settings, api: { ...settings.api, key } };
    return { env, toStore: undefined, settings: served, notices: [], ...rest };
  };
  const fromConfig = (key: string, rest: Partial<KeyPlan> = {}) => {
    const differs = `${client.title} will use the key in ${configFile}, which is not this shell's ${KEY}.`;
    return plan(key, { notices: inShell && inShell !== key ? [differs] : [], ...rest });
  };
  const mayStore = (from: string) =>
    request.confirm(`Store the API key from ${from} in ${configFile}, which only you can read?`);

  if (inEntry?.trim()) {
    if (ownEnv[KEY] || isReference(inEntry)) return plan(inEntry);
    if (inEntry === stored) return fromConfig(stored, { env: others });
    const moves = !stored && (await mayStore("that entry"));
    return moves ? fromConfig(inEntry, { env: others, toStore: inEntry }) : plan(inEntry);
  }
  if (client.passesEnvironment && inShell) return plan(inShell);
  if (stored) return fromConfig(stored);
  const toStore = request.typedKey ?? (inShell && (await mayStore("this shell")) ? inShell : undefined);
  return plan(toStore, { toStore });
}
