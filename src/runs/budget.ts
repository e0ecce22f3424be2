import type { Allowance } from "../backends/backend.ts";
import { GravlockError } from "../core/errors.ts";
import { totalUsage, type Usage } from "../core/runtime.ts";
import type { Settings } from "../core/settings.ts";
import { count } from "../core/wording.ts";

type TokenCaps = Pick<Settings, "maxTokens" | "maxTurnTokens">;

/** What a run and all of its children may spend between them. */
export class Budget {
  readonly #caps: TokenCaps;
  #spent = 0;

  constructor(caps: TokenCaps) {
    this.#caps = caps;
  }

  forTurn(): Allowance {
    const { maxTokens, maxTurnTokens } = this.#caps;
    let used: Usage | undefined;
    const left = () => Math.min(maxTokens - this.#spent, maxTurnTokens - counted(used));
    return {
      get used() {
        return used;
      },
      get tokensLeft() {
        return left();
      },
      spend: (usage) => {
        used = totalUsage(used, usage);
        this.#spent += counted(usage);
      },
      requireSome: () => {
        if (this.#spent >= maxTokens) throw usedUp("The run", maxTokens);
        if (left() <= 0) throw usedUp("One turn", maxTurnTokens);
      },
    };
  }

  /** A request's size is known only once it is answered, so those that are under way together can overshoot. */
  overshootNotice(): string | undefined {
    const { maxTokens } = this.#caps;
    if (this.#spent <= maxTokens) return undefined;
    return `This run went past its limit of ${count(maxTokens, "token")} ("maxTokens").`;
  }
}

/** Each round of a function loop reads all the earlier ones again, from the provider's cache and at little cost. */
function counted(usage: Usage | undefined): number {
  return usage ? usage.input - (usage.cached ?? 0) + usage.output : 0;
}

function usedUp(who: string, tokens: number): GravlockError {
  const remedy = 'Give it a smaller task, or raise "maxTokens" in config.json.';
  return new GravlockError("limit_reached", `${who} has used up its ${count(tokens, "token")}.`, remedy);
}
