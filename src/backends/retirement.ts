import { type ErrorCode, GravlockError } from "../core/errors.ts";
import { DAY_MS } from "../core/limits.ts";
import type { Runtime } from "../core/runtime.ts";
import type { Installation } from "./backend.ts";

interface Retirement extends Runtime {
  what: string;
  /** The first day without it, in UTC. */
  date: string;
  instead: string;
  /** What to say once that day has come. */
  afterwards: string;
  /** Set if it ends for one way of signing in alone. */
  signIn?: Installation["signIn"];
}

const RETIREMENTS: readonly Retirement[] = [
  {
    backend: "gemini",
    what: "Gemini CLI on personal Google plans",
    date: "2026-06-18",
    instead:
      "Sign Gemini CLI in with an API key or Vertex AI, or set GEMINI_API_KEY and GRAVLOCK_BACKEND=api.",
    afterwards:
      "Google has retired Gemini CLI on personal plans. If yours is one, sign it in with a key or Vertex AI.",
    signIn: "google",
  },
  {
    backend: "agent",
    id: "antigravity-preview-05-2026",
    what: "the agent antigravity-preview-05-2026",
    date: "2026-10-05",
    instead: "Set GRAVLOCK_AGENT to a current agent id, or unset it.",
    afterwards: "Google has retired this agent. Set GRAVLOCK_AGENT to a current id, or unset it.",
  },
];

const WARNING_MS = 14 * DAY_MS;

/** The ways in which a service that has been switched off turns a call away. */
const SYMPTOMS: readonly ErrorCode[] = [
  "signed_out",
  "not_eligible",
  "permission_denied",
  "quota_exhausted",
  "unknown_model",
  "backend_failed",
];

export function isRetired(runtime: Runtime, now: Date): boolean {
  return (timeLeft(runtime, now) ?? 1) <= 0;
}

/** A warning, in the two weeks before the runtime retires. */
export function retirementNotice(runtime: Runtime, now: Date): string | undefined {
  const [retirement, left] = [retirementOf(runtime), timeLeft(runtime, now) ?? 0];
  if (!retirement || left <= 0 || left > WARNING_MS) return undefined;
  return `Google retires ${retirement.what} on ${retirement.date}. ${retirement.instead}`;
}

/** What someone who signs in this way should know of the runtime's retirement, near or past. */
export function retirementAdvice(
  runtime: Runtime,
  signIn: Installation["signIn"],
  now: Date,
): string | undefined {
  const retirement = retirementOf(runtime);
  if (!retirement || (retirement.signIn ?? signIn) !== signIn) return undefined;
  return isRetired(runtime, now) ? retirement.afterwards : retirementNotice(runtime, now);
}

/** Adds the likely cause to a failure that comes after the runtime's retirement. */
export function explainRetirement(error: GravlockError, runtime: Runtime, now: Date): GravlockError {
  const retirement = retirementOf(runtime);
  if (!retirement || !isRetired(runtime, now) || !SYMPTOMS.includes(error.code)) return error;
  const cause = `Google retired ${retirement.what} on ${retirement.date}, which may be the cause.`;
  const { code, reason, remedy, partialText, resetsAt } = error;
  const details = { cause: error, partialText, resetsAt };
  return new GravlockError(code, reason, `${remedy} ${cause} ${retirement.instead}`, details);
}

function retirementOf({ backend, id }: Runtime): Retirement | undefined {
  return RETIREMENTS.find((one) => one.backend === backend && (one.id === undefined || one.id === id));
}

function timeLeft(runtime: Runtime, now: Date): number | undefined {
  const retirement = retirementOf(runtime);
  return retirement && Date.parse(retirement.date) - now.getTime();
}
