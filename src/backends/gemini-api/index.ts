import { onAbort } from "../../core/abort.ts";
import { cancelled, GravlockError, toGravlockError } from "../../core/errors.ts";
import { RECORDING_AND_OFFICE_TYPES } from "../../core/message.ts";
import { THINKING_LEVELS } from "../../core/runtime.ts";
import type { Settings } from "../../core/settings.ts";
import type { Backend, BackendSetup, Capabilities, Reply, Turn } from "../backend.ts";
import { DEFAULT_AGENT, DEFAULT_API_MODEL } from "../models.ts";
import { Environments, runAgentTurn } from "./agent.ts";
import { type ApiClient, clientFor, keyProblem } from "./client.ts";
import { MAX_INLINE_BYTES } from "./files.ts";
import { runModelTurn } from "./model.ts";
import { API_WAITS, type ApiWaits } from "./retry.ts";
import { Vertex } from "./vertex.ts";

interface BackendVariant {
  name: "api" | "agent";
  capabilities: Capabilities;
  problem: GravlockError | undefined;
  /** Set when that is the way to Google, in place of the key. */
  vertex?: Vertex;
  run(turn: Turn, client: ApiClient): Promise<Reply>;
  cleanUp?(): Promise<void>;
}

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/webp", "image/gif", "image/heic", "image/heif"];
// A window of a million tokens at three bytes each, less room for the answer.
const MAX_API_TEXT_BYTES = 2_800_000;
// The agent's context is compacted at about 135,000 tokens, which would lose part of a longer message.
const MAX_AGENT_TEXT_BYTES = 400_000;

const INLINE = { mediaTypes: [...IMAGE_TYPES, "application/pdf"], maxMediaBytes: MAX_INLINE_BYTES };
const WITH_FILES_API = {
  mediaTypes: [...new Set([...INLINE.mediaTypes, ...Object.values(RECORDING_AND_OFFICE_TYPES)])],
  maxMediaBytes: 2_000_000_000,
};
const SHARED = { choosesModel: true, readsWorkspace: true, runsCode: true };

/** Gemini models, through the Interactions API. */
export function createApiBackend(setup: BackendSetup, waits: ApiWaits = API_WAITS): Backend {
  const { settings, system } = setup;
  const vertex = settings.api.vertex && new Vertex(settings.api.vertex, system.host);
  return backendOf(setup, waits, {
    name: "api",
    capabilities: {
      ...SHARED,
      channel: "stream",
      defaultModel: DEFAULT_API_MODEL,
      continuesConversations: settings.api.store,
      confinedBy: "read-only functions",
      maxTextBytes: MAX_API_TEXT_BYTES,
      ...(vertex ? INLINE : WITH_FILES_API),
      searchesWeb: true,
      takesSchema: true,
      thinkingLevels: THINKING_LEVELS,
    },
    vertex,
    problem: vertex ? vertex.problem : keyProblem(settings),
    run: (turn, client) => runModelTurn(turn, client, settings),
  });
}

/** Google's managed agent, through the Interactions API. */
export function createAgentBackend(setup: BackendSetup, waits: ApiWaits = API_WAITS): Backend {
  const { settings } = setup;
  const environments = new Environments();
  return backendOf(setup, waits, {
    name: "agent",
    capabilities: {
      ...SHARED,
      channel: "background",
      defaultModel: settings.agent ?? DEFAULT_AGENT,
      continuesConversations: true,
      confinedBy: "Google's sandbox and read-only functions",
      maxTextBytes: MAX_AGENT_TEXT_BYTES,
      mediaTypes: IMAGE_TYPES,
      maxMediaBytes: MAX_INLINE_BYTES,
      searchesWeb: false,
      takesSchema: false,
      thinkingLevels: [],
    },
    problem: keyProblem(settings) ?? storeProblem(settings),
    run: (turn, client) => runAgentTurn(turn, client, settings, environments),
    cleanUp: () => environments.removeAll(),
  });
}

function backendOf({ settings, system }: BackendSetup, waits: ApiWaits, variant: BackendVariant): Backend {
  const { name, problem, vertex } = variant;
  const { baseUrl, key } = settings.api;
  const withKey = key ? "api-key" : "none";
  const running = new Map<AbortController, Promise<Reply>>();
  return {
    name,
    inspect: async () => ({
      location: new URL(vertex?.baseUrl ?? baseUrl).origin,
      version: undefined,
      signIn: vertex ? "cloud" : withKey,
      ...(vertex && { notice: vertex.notice }),
      problem,
    }),
    capabilities: () => (problem ? Promise.reject(problem) : Promise.resolve(variant.capabilities)),
    models: async () => undefined,
    async run(turn) {
      if (problem) throw problem;
      const client = vertex?.client(waits) ?? clientFor(settings, system.host, waits);
      const closing = new AbortController();
      const unlink = onAbort(turn.signal, () => closing.abort(turn.signal.reason));
      const reply = variant.run({ ...turn, signal: closing.signal }, client);
      running.set(closing, reply);
      try {
        return await reply;
      } catch (error) {
        throw vertex?.explain(toGravlockError(error)) ?? toGravlockError(error);
      } finally {
        unlink();
        running.delete(closing);
      }
    },
    async close() {
      for (const closing of running.keys()) closing.abort(cancelled());
      await Promise.allSettled(running.values());
      await variant.cleanUp?.();
    },
  };
}

function storeProblem({ api }: Settings): GravlockError | undefined {
  if (api.store) return undefined;
  const reason =
    'The managed agent runs in the background, so Google has to store its runs, but "store" is off.';
  return new GravlockError(
    "invalid_settings",
    reason,
    'Use the api backend, or turn "store" on in config.json.',
  );
}
