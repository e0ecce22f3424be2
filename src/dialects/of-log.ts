import { DEFAULT_DIALECT, type DialectName } from "../core/actions.ts";
import { GravlockError } from "../core/errors.ts";
import { excerpt, some } from "../core/wording.ts";
import type { Log } from "../formats/replay/log.ts";
import { dialectOfAgent } from "./index.ts";

interface DialectChoice {
  dialect: DialectName;
  why: string;
}

const NO_AGENT: DialectChoice = {
  dialect: DEFAULT_DIALECT,
  why: "that is the default, and the log names no agent",
};

// agy renamed its tools in streams and hooks in 1.5.2. No transcript has been seen with the new names.
const AGY: DialectChoice = {
  dialect: "antigravity-2026-09",
  why: "agy's transcripts are known to use its names",
};

/** The dialect that a log's agent or format implies, and a notice that says so. Tool names play no part. */
export function dialectOfLog({ format, agents }: Log): { dialect: DialectName; notice: string } {
  const choices = agents.map(choiceFor);
  if (new Set(choices.map(({ dialect }) => dialect)).size > 1) {
    const reason = `The log's agents speak different dialects: ${excerpt(some(agents), 300)}.`;
    throw new GravlockError("invalid_input", reason, "Replay each one's part alone, or pass --dialect.");
  }
  const { dialect, why } = choices[0] ?? (format.startsWith("transcript") ? AGY : NO_AGENT);
  return { dialect, notice: `Calls were read as ${dialect}, since ${why}. --dialect names another.` };
}

function choiceFor(id: string): DialectChoice {
  const dialect = dialectOfAgent(id);
  if (dialect) return { dialect, why: `the log's agent is ${id}` };
  const why = `that is the default, and gravlock does not know the agent ${excerpt(id, 100)}`;
  return { dialect: DEFAULT_DIALECT, why };
}
