import { GravlockError } from "../core/errors.ts";
import type { BackendName } from "../core/runtime.ts";
import type { Backend, Installation } from "./backend.ts";
import { isRetired } from "./retirement.ts";

export interface BackendSelection {
  /** In fallback order. */
  names: readonly [BackendName, ...BackendName[]];
  why: string;
}

interface BackendSource {
  get(name: BackendName): Promise<Backend>;
}

const AGY_TERMS =
  "Google does not support driving agy from another application on a personal sign-in, and its terms allow it to suspend the account.";

const WAYS_FORWARD = [
  "Do one of these:",
  "- Set GEMINI_API_KEY to a key from https://aistudio.google.com/apikey. Nothing needs installing.",
  "- Set GOOGLE_GENAI_USE_VERTEXAI=true and GOOGLE_CLOUD_PROJECT, to use Vertex AI with your Cloud credentials.",
  '- Give agy that key, with "modelProvider": "gemini" in its settings.json, or Cloud credentials.',
  "- Install Gemini CLI (npm install -g @google/gemini-cli) and sign it in with a key or Vertex AI.",
].join("\n");

/**
 * The backends that the user listed, or else the first that is ready and safe for their account.
 * An automatic choice is one backend alone, since another may be billed differently.
 */
export async function selectBackends(
  listed: readonly BackendName[],
  source: BackendSource,
  now: Date,
): Promise<BackendSelection> {
  const [first, ...others] = listed;
  if (first) return { names: [first, ...others], why: "the settings name it" };
  const order: BackendName[] = isRetired({ backend: "gemini" }, now)
    ? ["agy", "api", "gemini"]
    : ["gemini", "agy", "api"];
  const findings: string[] = [];
  for (const name of order) {
    const found = await (await source.get(name)).inspect();
    const obstacle = found.problem?.reason ?? (risksAccount(name, found) ? unnamedAgy().message : undefined);
    if (obstacle === undefined)
      return { names: [name], why: `it is the first of ${order.join(", ")} that is ready` };
    findings.push(`- ${name}: ${obstacle}`);
  }
  throw new GravlockError("no_backend", ["No backend is ready.", ...findings].join("\n"), WAYS_FORWARD);
}

/** Keeps agy off a personal sign-in unless the user named it, and then gives the warning to show. */
export async function checkTerms(
  backend: Backend,
  listed: readonly BackendName[],
): Promise<string | undefined> {
  if (backend.name !== "agy") return undefined;
  const found = await backend.inspect();
  if (found.problem || !risksAccount(backend.name, found)) return undefined;
  if (!listed.includes("agy")) throw unnamedAgy();
  return `${AGY_TERMS} An API key or Cloud credentials fall under other terms.`;
}

function risksAccount(name: BackendName, { signIn }: Installation): boolean {
  return name === "agy" && signIn !== "api-key" && signIn !== "cloud";
}

function unnamedAgy(): GravlockError {
  const remedy = "Give agy an API key, or set GRAVLOCK_BACKEND=agy to accept that risk.";
  return new GravlockError("no_backend", `agy has no API key or Cloud credentials. ${AGY_TERMS}`, remedy);
}
