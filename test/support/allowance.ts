import { Budget } from "../../src/runs/budget.ts";

const CAPS = { maxTokens: 50_000_000, maxTurnTokens: 5_000_000, maxCost: 10 };

/** For a turn that is given to a backend directly, with no run around it. */
export function ampleAllowance(backend) {
  return new Budget(CAPS, new Date()).forTurn({ backend });
}
