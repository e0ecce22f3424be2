import type { BackendName } from "../core/runtime.ts";

/** What holds for every build of a backend. Unlike its `Capabilities`, these are known before it is loaded. */
interface Traits {
  /** What a runtime's id names. An agent picks its own model. */
  idNames: "model" | "agent";
  /** A refusal as `not_eligible` can be for one model alone, as when a key's tier has only some. */
  isEligiblePerModel: boolean;
  /** Its terms can put an account at risk, so setup does not count on it unless the user names it. */
  mustBeNamed: boolean;
  /** Its program runs in the run's folder, so the calls that it makes by itself take effect there. */
  runsLocally: boolean;
  /** It writes files with tools of its own, which the gate can only observe. */
  editsByItself: boolean;
  /** In `yolo` it runs commands by itself. For the others, the gate runs them in every mode. */
  hasOwnShell: boolean;
  /** Whether its agent can list and search without a shell. If not, it has to be told where the files are. */
  findsFiles: boolean;
  /** The most text in one part of a question that is too large for one message. */
  partBytes: number;
  /** How long a conversation can grow before the provider may put a summary in place of its start. */
  historyBytes: number;
}

const BEHIND_THE_GATE: Traits = {
  idNames: "model",
  isEligiblePerModel: false,
  mustBeNamed: false,
  runsLocally: false,
  editsByItself: false,
  hasOwnShell: false,
  findsFiles: true,
  // Under the 250,000 tokens a minute of Google's free tier, which a larger request could never pass.
  partBytes: 700_000,
  historyBytes: Number.POSITIVE_INFINITY,
};

export const TRAITS: Readonly<Record<BackendName, Traits>> = {
  agy: {
    ...BEHIND_THE_GATE,
    mustBeNamed: true,
    runsLocally: true,
    editsByItself: true,
    hasOwnShell: true,
    findsFiles: false,
    // More would go as several model calls, each of which reads all the earlier ones again.
    partBytes: 190_000,
    historyBytes: 700_000,
  },
  gemini: { ...BEHIND_THE_GATE, runsLocally: true, historyBytes: 1_500_000 },
  api: { ...BEHIND_THE_GATE, isEligiblePerModel: true },
  agent: { ...BEHIND_THE_GATE, idNames: "agent", partBytes: 400_000, historyBytes: 400_000 },
};

/** Whether the backend can be asked for this id at all. A list of models may be meant for other backends. */
export function takesId(backend: BackendName, id = ""): boolean {
  return TRAITS[backend].idNames === "model" || !/^(gemini|pro$|flash|auto$)/i.test(id);
}

/** Whether a CLI would load hooks or MCP servers from this path, and run them, with no question asked. */
export function isBackendConfig(path: string): boolean {
  return /(^|\/)([._]agents?|\.gemini|\.mcp\.json)(\/|$)/i.test(path);
}
