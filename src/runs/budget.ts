import type { Allowance } from "../backends/backend.ts";
import { costOf, mostCostOf } from "../backends/prices.ts";
import { unlessAborted } from "../core/abort.ts";
import { GravlockError } from "../core/errors.ts";
import { type Runtime, runtimeName, type Spending, totalSpending, type Usage } from "../core/runtime.ts";
import type { Settings } from "../core/settings.ts";
import { count, dollars } from "../core/wording.ts";
import type { Requester } from "./person.ts";

type SpendingCaps = Pick<Settings, "maxTokens" | "maxTurnTokens" | "maxCost">;

/** A message that is about to be sent. */
interface PlannedRequest {
  runtime: Runtime;
  bytes: number;
}

/** A turn's allowance, as the conversation sees it. */
export interface TurnBudget extends Allowance {
  readonly spent: Spending;
  /** Refuses a message of this size if its estimate does not fit, and else leaves room for it. */
  admit(bytes: number): void;
}

const BYTES_PER_TOKEN = 4;
/** A longer answer takes further requests. */
const MAX_OUTPUT_TOKENS = 65_536;
const RAISE_TOKENS = 'raise "maxTokens" in config.json';
const RAISE_COST = 'raise --max-cost, or "maxCost" in config.json';

/** The input alone, since nobody knows how long an answer will be. `cost` is null if any runtime has no price. */
export function estimateOf(requests: readonly PlannedRequest[], at: Date) {
  const each = requests.map(({ runtime, bytes }) => {
    const usage = { input: Math.ceil(bytes / BYTES_PER_TOKEN), output: 0 };
    return { usage, cost: mostCostOf(usage, runtime, at) };
  });
  const { usage, cost } = totalSpending(...each);
  return { tokens: usage?.input ?? 0, cost };
}

/** The `maxCost` that holds, of one that was asked for. The money is the user's, so a calling model can only lower it. */
export function grantedCost(
  asked: number | undefined,
  by: Requester,
  { maxCost }: SpendingCaps,
): number | undefined {
  return by === "caller" && asked ? Math.min(asked, maxCost) : asked;
}

/** What a run and all of its children may spend between them. */
export class Budget {
  readonly #caps: SpendingCaps;
  readonly #at: Date;
  readonly #isCostAsked: boolean;
  /** For each turn with a request under way, the most dollars that it may cost. */
  readonly #reserved = new Map<TurnBudget, number>();
  readonly #waiting: (() => void)[] = [];
  #tokens = 0;
  #dollars = 0;

  /** `maxCost` is one that was asked for, in place of the setting. */
  constructor(settings: SpendingCaps, at: Date, maxCost?: number) {
    this.#caps = { ...settings, maxCost: maxCost ?? settings.maxCost };
    this.#isCostAsked = maxCost !== undefined;
    this.#at = at;
  }

  /** Refuses requests whose estimate passes what is left, so that none of them is paid for in vain. */
  requireRoomFor(requests: readonly PlannedRequest[]): void {
    const { maxTokens, maxCost } = this.#caps;
    const each = requests.map((request) => estimateOf([request], this.#at));
    const tokens = each.reduce((sum, estimate) => sum + estimate.tokens, 0);
    const cost = each.reduce((sum, estimate) => sum + (estimate.cost ?? 0), 0);
    if (this.#dollars + cost > maxCost)
      throw wouldPass(dollars(cost), dollars(maxCost), this.#dollars > 0, RAISE_COST);
    if (this.#tokens + tokens > maxTokens)
      throw wouldPass(count(tokens, "token"), count(maxTokens, "token"), this.#tokens > 0, RAISE_TOKENS);
  }

  forTurn(runtime: Runtime): TurnBudget {
    const { maxTokens, maxTurnTokens, maxCost } = this.#caps;
    const perOutputToken = mostCostOf({ input: 0, output: 1 }, runtime, this.#at);
    let spent: Spending = { cost: null };
    let unanswered = 0;
    /** Each request reads again what the one before it read and wrote. */
    let lastCost = 0;
    const affordable = () =>
      perOutputToken ? Math.floor((maxCost - this.#dollars - unanswered) / perOutputToken) : Infinity;
    const turnLeft = () => maxTurnTokens - counted(spent.usage);
    const left = () => Math.min(maxTokens - this.#tokens, turnLeft(), affordable());
    const turn: TurnBudget = {
      get spent() {
        return spent;
      },
      get used() {
        return spent.usage;
      },
      get tokensLeft() {
        return left();
      },
      admit: (bytes) => {
        this.requireRoomFor([{ runtime, bytes }]);
        unanswered = estimateOf([{ runtime, bytes }], this.#at).cost ?? 0;
      },
      spend: (usage, model = runtime.id) => {
        const cost = costOf(usage, { ...runtime, id: model }, this.#at);
        spent = totalSpending(spent, { usage, cost });
        unanswered = 0;
        this.#tokens += counted(usage);
        lastCost = cost ?? mostCostOf(usage, runtime, this.#at) ?? 0;
        this.#dollars += lastCost;
      },
      requireSome: (unreported = 0) => {
        if (affordable() <= 0) throw usedUp("The run", dollars(maxCost), RAISE_COST);
        if (this.#tokens + unreported >= maxTokens)
          throw usedUp("The run", count(maxTokens, "token"), RAISE_TOKENS);
        if (turnLeft() <= unreported) throw usedUp("One turn", count(maxTurnTokens, "token"), RAISE_TOKENS);
      },
      reserve: (signal) =>
        this.#reserve(turn, (unanswered || lastCost) + (perOutputToken ?? 0) * MAX_OUTPUT_TOKENS, signal),
      release: () => this.#release(turn),
    };
    return turn;
  }

  unpricedNotice(runtime: Runtime): string | undefined {
    if (!this.#isCostAsked || estimateOf([{ runtime, bytes: 0 }], this.#at).cost !== null) return undefined;
    return `No price is known for ${runtimeName(runtime)}, so --max-cost does not limit it. "maxTokens" in config.json does.`;
  }

  /** A request's size is known only once it is answered, so the last ones can overshoot. */
  overshootNotice(): string | undefined {
    const { maxTokens, maxCost } = this.#caps;
    // An answer that the limit cut short ends a little under it. With no running sum, this is said only once.
    if (this.#dollars >= 0.9 * maxCost)
      return `This run has used all or nearly all of its ${dollars(maxCost)} (--max-cost).`;
    if (this.#tokens <= maxTokens) return undefined;
    return `This run went past its limit of ${count(maxTokens, "token")} ("maxTokens").`;
  }

  /** A request that goes alone need not fit, since its answer is cut at what is left. */
  async #reserve(turn: TurnBudget, most: number, signal: AbortSignal): Promise<void> {
    this.#release(turn);
    const committed = () => [...this.#reserved.values()].reduce((sum, one) => sum + one, this.#dollars);
    while (this.#reserved.size > 0 && committed() + most > this.#caps.maxCost)
      await unlessAborted(new Promise<void>((wake) => this.#waiting.push(wake)), signal);
    this.#reserved.set(turn, most);
  }

  #release(turn: TurnBudget): void {
    if (this.#reserved.delete(turn)) for (const wake of this.#waiting.splice(0)) wake();
  }
}

/** Each round of a function loop reads all the earlier ones again, from the provider's cache and at little cost. */
function counted(usage: Usage | undefined): number {
  return usage ? usage.input - (usage.cached ?? 0) + usage.output : 0;
}

function wouldPass(estimate: string, limit: string, isUnderWay: boolean, raise: string): GravlockError {
  const passes = isUnderWay ? "what is left of the" : "the";
  const reason = `The request was not sent: it would take about ${estimate}, which is more than ${passes} limit of ${limit}.`;
  const remedy = `Send fewer files (--dry-run shows what goes), or ${raise}.`;
  return new GravlockError("limit_reached", reason, remedy);
}

function usedUp(who: string, limit: string, raise: string): GravlockError {
  return new GravlockError(
    "limit_reached",
    `${who} has used up its ${limit}.`,
    `Give it a smaller task, or ${raise}.`,
  );
}
