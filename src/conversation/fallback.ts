import { TRAITS } from "../backends/traits.ts";
import { type ErrorCode, type GravlockError, toGravlockError } from "../core/errors.ts";
import { type BackendName, runtimeName } from "../core/runtime.ts";
import { excerpt } from "../core/wording.ts";
import type { Run } from "../runs/run.ts";
import { type Candidate, candidatesOn, type Wish } from "./candidates.ts";
import { cooldownEnd, startCooldown } from "./cooldown.ts";

export interface Route extends Wish {
  backends: readonly BackendName[];
  /** Whether a failed attempt left nothing behind, so that the message can go out again. */
  mayResend(): Promise<boolean>;
}

/** What a failure rules out. One that is not here ends the route. */
const RULES_OUT: Partial<Record<ErrorCode, "model for now" | "model" | "backend">> = {
  quota_exhausted: "model for now",
  over_capacity: "model for now",
  unknown_model: "model",
  not_installed: "backend",
  signed_out: "backend",
  not_eligible: "backend",
  no_backend: "backend",
};

const MAX_REASON_CHARS = 300;

/** Tries each runtime on the route until one answers, and says why each one before it was passed over. */
export async function withFallback<T>(
  run: Run,
  route: Route,
  attempt: (candidate: Candidate) => Promise<T>,
): Promise<T> {
  const trail = new Trail();
  for await (const candidate of inOrder(run, route, trail)) {
    const { runtime } = candidate;
    try {
      const result = await attempt(candidate);
      const reasons = trail.reasons();
      if (reasons.length > 0) run.notify(`Fell back to ${runtimeName(runtime)}. ${reasons.join(" ")}`);
      return result;
    } catch (thrown) {
      const error = toGravlockError(thrown);
      const ruledOut = RULES_OUT[error.code];
      trail.failures.set(error, runtimeName(runtime));
      const mayBeTier = error.code === "not_eligible" && TRAITS[runtime.backend].isEligiblePerModel;
      if (ruledOut === "model for now") await startCooldown(run, runtime, error);
      // A list may name other backends' models, but a slip in a single name is the user's to correct.
      else if (!mayBeTier && (ruledOut === "backend" || !candidate.isOneOfMany))
        trail.barred.add(runtime.backend);
      if (!ruledOut || !(await route.mayResend())) throw giveUp(run, trail, error);
      run.emit({ type: "reset" });
    }
  }
  throw giveUp(run, trail, trail.mostTelling());
}

/** The route's runtimes, with those known to be exhausted last. They are still tried, since quota can be bought. */
async function* inOrder(run: Run, route: Route, trail: Trail): AsyncGenerator<Candidate> {
  for (const backend of route.backends) {
    try {
      for await (const candidate of candidatesOn(run, backend, route)) {
        const until = await cooldownEnd(run, candidate.runtime);
        if (until) trail.resting.set(candidate, until);
        else yield candidate;
        if (trail.barred.has(backend)) break;
      }
    } catch (thrown) {
      const error = toGravlockError(thrown);
      if (!RULES_OUT[error.code]) throw giveUp(run, trail, error);
      trail.failures.set(error, backend);
    }
  }
  for (const candidate of trail.resting.keys()) {
    trail.resting.delete(candidate);
    if (!trail.barred.has(candidate.runtime.backend)) yield candidate;
  }
}

function giveUp(run: Run, trail: Trail, error: GravlockError | undefined): Error {
  if (!error) return new Error("The route has no runtime");
  trail.failures.delete(error);
  run.notify(...trail.reasons());
  return error;
}

/** What has been passed over so far. */
class Trail {
  /** Each with the name of the runtime or backend that failed. */
  readonly failures = new Map<GravlockError, string>();
  readonly resting = new Map<Candidate, Date>();
  readonly barred = new Set<BackendName>();

  reasons(): string[] {
    const resting = [...this.resting].map(
      ([{ runtime }, until]) =>
        `${runtimeName(runtime)} is out of quota or capacity until ${until.toISOString()}.`,
    );
    const failed = [...this.failures].map(
      ([{ code, reason }, name]) =>
        `${name} failed with ${code}: ${excerpt(reason, MAX_REASON_CHARS).replace(/\s+/g, " ")}`,
    );
    return [...resting, ...failed];
  }

  /** A stand-by that is not installed matters less than the quota, or the wrong name, that led to it. */
  mostTelling(): GravlockError | undefined {
    const errors = [...this.failures.keys()];
    const that = (rulesOut: string) => errors.filter(({ code }) => RULES_OUT[code] === rulesOut);
    return that("model for now").at(-1) ?? that("model")[0] ?? errors[0];
  }
}
