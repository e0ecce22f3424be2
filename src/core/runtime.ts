import { GravlockError } from "./errors.ts";

export const BACKEND_NAMES = ["agy", "gemini", "api", "agent"] as const;
export type BackendName = (typeof BACKEND_NAMES)[number];

/** How much an agent may do without being asked. */
export const APPROVAL_MODES = ["plan", "default", "auto_edit", "yolo"] as const;
export type ApprovalMode = (typeof APPROVAL_MODES)[number];

export const THINKING_LEVELS = ["minimal", "low", "medium", "high", "xhigh"] as const;
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];

/** Who does the work: a backend and, unless it picks its own, a model or agent id. */
export interface Runtime {
  backend: BackendName;
  id?: string;
}

/** Tokens of one turn. `output` includes thinking. */
export interface Usage {
  input: number;
  output: number;
  /** The part of `input` that the provider had cached. Unset when that is none, or not known. */
  cached?: number;
  /** Web searches, which are billed one by one. Unset when there were none. */
  searches?: number;
}

/** Unset when none of them is known. */
export function totalUsage(...usages: (Usage | undefined)[]): Usage | undefined {
  if (!usages.some(Boolean)) return undefined;
  const sum = (name: keyof Usage) => usages.reduce((total, usage) => total + (usage?.[name] ?? 0), 0);
  return {
    input: sum("input"),
    output: sum("output"),
    ...(sum("cached") > 0 && { cached: sum("cached") }),
    ...(sum("searches") > 0 && { searches: sum("searches") }),
  };
}

/** `backend:id`, or the backend alone. */
export function runtimeName({ backend, id }: Runtime): string {
  return id ? `${backend}:${id}` : backend;
}

/** Tokens, and what they cost in US dollars. */
export interface Spending {
  usage?: Usage;
  /** Null if no tokens are known, or some have no price: a part of the cost would pass for the whole. */
  cost: number | null;
}

export function totalSpending(...parts: readonly Partial<Spending>[]): Spending {
  const costs = parts.filter(({ usage }) => usage).map(({ cost }) => cost);
  const known = costs.filter((cost) => typeof cost === "number");
  const isKnown = known.length > 0 && known.length === costs.length;
  // To a millionth, as in the ledger, and with no trace of binary fractions.
  const cost = isKnown ? Number(known.reduce((sum, each) => sum + each).toFixed(6)) : null;
  return { usage: totalUsage(...parts.map(({ usage }) => usage)), cost };
}

/** `source` says where the name was typed, for the error. */
export function parseBackendName(typed: string, source: string): BackendName {
  const name = typed.trim().toLowerCase();
  const backend = BACKEND_NAMES.find((known) => known === (name === "antigravity" ? "agy" : name));
  if (backend) return backend;
  const remedy = `Use one of ${BACKEND_NAMES.join(", ")}.`;
  throw new GravlockError("invalid_settings", `${source} names an unknown backend, "${typed}".`, remedy);
}

/** Reads `backend:id`. A backend alone stands for its own default. */
export function parseRuntime(typed: string, source: string): Runtime {
  const [backend = "", ...rest] = typed.split(":");
  return { backend: parseBackendName(backend, source), id: rest.join(":").trim() || undefined };
}
