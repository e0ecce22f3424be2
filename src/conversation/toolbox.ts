import type { Toolbox } from "../backends/backend.ts";
import { TRAITS } from "../backends/traits.ts";
import { isEdit, type Step } from "../core/actions.ts";
import { GravlockError } from "../core/errors.ts";
import { declarationsOf, dialectOf } from "../dialects/index.ts";
import type { Gate } from "../gate/gate.ts";
import type { Recipient } from "./index.ts";

type Offer = Parameters<typeof declarationsOf>[1];

const USE_OFFERED = "Use only the functions that were offered.";

/** The gate as a backend sees it. A call beyond the offer is refused, since a model can name any tool. */
export function toolboxOf(
  gate: Gate,
  { runtime, trial }: Pick<Recipient, "runtime" | "trial">,
  offer: Offer,
): Toolbox {
  const options = {
    ...trial,
    dialect: dialectOf(runtime),
    admit: (step: Step) => requireOffered(step, offer),
  };
  const { runsLocally } = TRAITS[runtime.backend];
  return {
    declarations: declarationsOf(options.dialect, offer),
    async handle(call) {
      const handled = await gate.handle(call, options);
      // The dialect's own advice lists names that were not offered, and that Google's sandbox would answer to.
      const error = `unknown_tool: There is no such function. ${USE_OFFERED}`;
      return handled.code === "unknown_tool" ? { ...handled, result: { error } } : handled;
    },
    observe: async (call, seen) => void (await gate.observe(call, options, { ...seen, runsLocally })),
  };
}

function requireOffered(step: Step, offer: Offer): void {
  const isBeyond =
    step.kind === "command"
      ? offer !== "all"
      : step.kind === "file" && isEdit(step.action) && offer === "look";
  if (!isBeyond) return;
  const reason =
    offer === "look" ? "This call is read-only." : "Commands are not allowed in this approval mode.";
  throw new GravlockError("policy_denied", reason, USE_OFFERED);
}
