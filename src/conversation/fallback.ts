import { TRAITS } from "../backends/traits.ts";
import { sha256 } from "../core/digest.ts";
import { type ErrorCode, type GravlockError, toGravlockError } from "../core/errors.ts";
import { type BackendName, type Runtime, runtimeName } from "../core/runtime.ts";
import { excerpt } from "../core/wording.ts";
import type { TurnBudget } from "../runs/budget.ts";
import type { Run } from "../runs/run.ts";
import { type ModelChoice, type RuntimeOption, runtimeOptionsOn } from "./runtime-options.ts";

interface Route extends ModelChoice {
  backends: readonly BackendName[];
  /** Whether a failed attempt left nothing behind, so that the message can go out again. */
  mayResend(): Promise<boolean>;
}

/** What a failure rules out. One that is not here ends the route. */
const RULES_OUT: Partial<Record<ErrorCode, "model for now" | "model" | "backend">> = {
  quota_exhausted: "model for now",
  over_capacity: "model for now",
  unknown_model: "model",
  unsupported: "model",
  not_installed: "backend",
  signed_out: "backend",
  not_eligible: "backend",
  no_backend: "backend",
};

const MAX_REASON_CHARS = 300;
/** How long a runtime is left alone when the provider gave no reset time. */
const DEFAULT_REST_MS = 60_000;

/** One message's try on one runtime. */
interface Try {
  runtime: string;
  startedAt: number;
  allowance: TurnBudget;
  error?: GravlockError;
}

/**
 * Tries each runtime on the route until one answers, and says why each one before it was passed over.
 * The last try is the run's own. Each one before it goes on record as a child.
 */
export async function withFallback<T>(
  run: Run,
  route: Route,
  attempt: (option: RuntimeOption, allowance: TurnBudget) => Promise<T>,
): Promise<T> {
  const passed = new PassedOver();
  let last: Try | undefined;
  try {
    for await (const option of inOrder(run, route, passed)) {
      if (last) await recordAsChild(run, last);
      const runtime = runtimeName(option.runtime);
      last = {
        runtime,
        startedAt: run.services.host.now().getTime(),
        allowance: run.budget.forTurn(option.runtime),
      };
      try {
        const result = await attempt(option, last.allowance);
        const reasons = passed.reasons();
        if (reasons.length > 0) run.notify(`Fell back to ${runtime}. ${reasons.join(" ")}`);
        return result;
      } catch (thrown) {
        last.error = toGravlockError(thrown);
        await ruleOut(run, option, last.error, passed);
        if (!RULES_OUT[last.error.code] || !(await route.mayResend())) throw giveUp(run, passed, last.error);
        run.emit({ type: "reset" });
      }
    }
    throw giveUp(run, passed, passed.mostTelling());
  } finally {
    if (last) run.addSpending(last.allowance.spent);
  }
}

async function recordAsChild(run: Run, { runtime, startedAt, allowance, error }: Try): Promise<void> {
  await run.child({ kind: "try", label: `try on ${runtime}`, startedAt }, async (child) => {
    child.conclude({ runtime, code: error?.code, reason: error?.reason });
    child.addSpending(allowance.spent);
  });
}

async function ruleOut(
  run: Run,
  option: RuntimeOption,
  error: GravlockError,
  passed: PassedOver,
): Promise<void> {
  const { runtime, isOneOfMany } = option;
  const ruledOut = RULES_OUT[error.code];
  passed.failures.set(error, runtimeName(runtime));
  const mayBeTier = error.code === "not_eligible" && TRAITS[runtime.backend].isEligiblePerModel;
  if (ruledOut === "model for now") await startCooldown(run, runtime, error);
  // A list may name other backends' models, but a slip in a single name is the user's to correct.
  else if (!mayBeTier && (ruledOut === "backend" || !isOneOfMany)) passed.barred.add(runtime.backend);
}

/** The route's runtimes, with those known to be exhausted last. They are still tried, since quota can be bought. */
async function* inOrder(run: Run, route: Route, passed: PassedOver): AsyncGenerator<RuntimeOption> {
  for (const backend of route.backends) {
    try {
      for await (const option of runtimeOptionsOn(run, backend, route)) {
        const until = await cooldownEnd(run, option.runtime);
        if (until) passed.resting.set(option, until);
        else yield option;
        if (passed.barred.has(backend)) break;
      }
    } catch (thrown) {
      const error = toGravlockError(thrown);
      if (!RULES_OUT[error.code]) throw giveUp(run, passed, error);
      passed.failures.set(error, backend);
    }
  }
  for (const option of passed.resting.keys()) {
    passed.resting.delete(option);
    if (!passed.barred.has(option.runtime.backend)) yield option;
  }
}

function giveUp(run: Run, passed: PassedOver, error: GravlockError | undefined): Error {
  if (!error) return new Error("The route has no runtime");
  passed.failures.delete(error);
  run.notify(...passed.reasons());
  return error;
}

/** What has been passed over so far. */
class PassedOver {
  /** Each with the name of the runtime or backend that failed. */
  readonly failures = new Map<GravlockError, string>();
  readonly resting = new Map<RuntimeOption, Date>();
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

/** Remembers, for every process, that a runtime is out of quota or capacity. */
async function startCooldown(run: Run, runtime: Runtime, error: GravlockError): Promise<void> {
  const now = run.services.host.now().getTime();
  const until = error.resetsAt?.getTime() ?? now + DEFAULT_REST_MS;
  await run.ledger?.values.update(keyOf(run, runtime), () => until, { keepMs: until - now }).catch(() => {});
}

/** When the runtime is worth trying again, if that is still to come. */
async function cooldownEnd(run: Run, runtime: Runtime): Promise<Date | undefined> {
  const until = await run.ledger?.values.get(keyOf(run, runtime)).catch(() => undefined);
  return typeof until === "number" && until > run.services.host.now().getTime() ? new Date(until) : undefined;
}

// Quota belongs to an account, and a ledger may be shared by several.
function keyOf({ services }: Run, runtime: Runtime): string {
  const { key, vertex } = services.settings.api;
  const account = sha256(`${services.system.self.machine}\n${vertex?.project ?? key}`).slice(0, 12);
  return `cooldown:${account}:${runtimeName(runtime)}`;
}
