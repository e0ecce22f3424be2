import { judgeChange } from "../../changes/judge.ts";
import type { Delivery } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import type { Change, Ledger } from "../../ledger/ledger.ts";
import type { Decision, Policy } from "../../policy/index.ts";

export interface Applicant {
  /** A `caller` is a model, and may land only what was delivered. A `user` may land a worse verdict. */
  by: "user" | "caller";
  allowPartial?: boolean;
  /** The user approves the change with this landing. */
  approval?: { why?: string };
}

const MAX_REASONS = 5;
const DELIVERED: readonly Delivery[] = ["verified", "unverified"];

/** Throws unless the change may land now. One that has come to need review is held and queued. */
export async function admit(
  change: Change,
  policy: Policy,
  ledger: Ledger,
  applicant: Applicant,
): Promise<void> {
  const { run, state, delivery } = change;
  if (state === "applied")
    throw new GravlockError("not_applicable", `Change ${run} is already applied.`, "There is nothing to do.");
  const item = await ledger.queue.get(run);
  if (state === "rejected" || item?.decision?.approved === false) {
    const { by = "policy", why } = item?.decision ?? {};
    const reason = `Change ${run} was rejected by ${by}${why ? ` (${why})` : ""}.`;
    throw new GravlockError("not_applicable", reason, "Run the task again.");
  }

  const { denied, held } = await judgeChange(policy, change.files);
  if (denied[0]) {
    const remedy = "Nothing was touched. `gravlock policy check` explains the rules.";
    throw new GravlockError(denied[0].code ?? "policy_denied", reasonsOf(denied), remedy);
  }
  // A program can give its gate rules of its own, which are not here to be asked again.
  if (delivery === "refused")
    throw new GravlockError(
      "policy_denied",
      `Policy denied change ${run} when it was made.`,
      "Run the task again.",
    );

  const isApproved = Boolean(applicant.approval ?? item?.decision);
  const isWaiting = !isApproved && (item !== undefined || state === "held");
  if (!isWaiting && applicant.by === "caller") requireDelivered(change, applicant);
  if (isApproved || (!isWaiting && held.length === 0)) return;

  const reason = item?.reason ?? (reasonsOf(held) || "A rule held it when it was made.");
  await ledger.queue.add({ id: run, kind: "change", run, reason });
  await ledger.changes.move(run, ["pending", "undone"], "held");
  const remedy = `A person can decide on it: gravlock queue show ${run}`;
  throw new GravlockError("needs_review", `Change ${run} is held for review. ${reason}`, remedy);
}

/** What a person should know who lands a change that was not delivered. */
export function warningsOn(delivery: Delivery, reason = ""): string[] {
  if (DELIVERED.includes(delivery) || delivery === "needs_review") return [];
  return [`The verdict on this change is "${delivery}". ${reason}`.trim()];
}

function requireDelivered({ run, delivery }: Change, { allowPartial }: Applicant): void {
  if (DELIVERED.includes(delivery) || (delivery === "partial" && allowPartial)) return;
  const remedy =
    delivery === "partial"
      ? "To land the edits that were made, ask again with allowPartial."
      : `Only a person can land it, with \`gravlock apply ${run}\`.`;
  throw new GravlockError("not_applicable", `The verdict on change ${run} is "${delivery}".`, remedy);
}

function reasonsOf(decisions: readonly Decision[]): string {
  const reasons = decisions.slice(0, MAX_REASONS).map(({ reason }) => reason);
  if (decisions.length > MAX_REASONS) reasons.push(`And ${decisions.length - MAX_REASONS} more.`);
  return reasons.join(" ");
}
