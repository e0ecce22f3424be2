import type { Delivery, FileChange } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import type { Change, ChangeState, Ledger } from "../ledger/ledger.ts";
import type { Decision, Policy } from "../policy/index.ts";
import { type FileReport, reportOn } from "./file-report.ts";
import type { ChangeWriter } from "./lock.ts";
import { objectionsTo } from "./objections.ts";
import { reverse } from "./write/index.ts";

/** Who wants a change applied, and what they accept. */
export interface ApplyOptions {
  /** A `caller` is a model, and may apply only what was delivered. A `user` may apply one with a worse verdict. */
  by: "user" | "caller";
  allowPartial?: boolean;
  /** The user approves the change by applying it. */
  approval?: { why?: string };
}

/** A change that has just gone into the user's folder, or come out of it. */
export interface WrittenChange {
  run: string;
  state: "applied" | "undone";
  workspace: string;
  delivery: Delivery;
  /** What was done to each file now, so for an undo the change's reverse. */
  files: FileReport[];
  notices: string[];
}

const MAX_REASONS = 5;
const DELIVERED: readonly Delivery[] = ["verified", "unverified"];

/** Writes a change into its workspace, all or nothing, if policy and its verdict allow. `person` is for the record. */
export async function applyStored(
  { ledger, machine, write }: ChangeWriter,
  change: Change,
  options: ApplyOptions & { policy: Policy; person: string },
): Promise<Omit<WrittenChange, "notices">> {
  const { run, workspace, files } = change;
  const { approval, policy, person } = options;
  await admit(change, policy, ledger, options);
  const by = options.by === "user" ? person : "caller";
  const onWritten = async () => {
    if (approval) {
      if (!(await ledger.queue.decide(run, { approved: true, by, ...approval }))) throw overtaken(run);
      await move(ledger, run, change.state, "approved", { by });
    }
    const appliedIn = { machine, workspace };
    await move(ledger, run, approval ? "approved" : change.state, "applied", { by, appliedIn });
  };
  await write({ workspace, files, note: { run, direction: "apply" }, onWritten });
  return written(change, "applied", files);
}

/** Takes an applied change out again, all or nothing. Policy has no say: the way back is always open. */
export async function undoStored(
  { ledger, write }: ChangeWriter,
  change: Change,
  person: string,
): Promise<Omit<WrittenChange, "notices">> {
  const { run, workspace } = change;
  const files = reverse(change.files);
  const onWritten = () => move(ledger, run, "applied", "undone", { by: person });
  await write({ workspace, files, note: { run, direction: "undo" }, onWritten });
  return written(change, "undone", files);
}

/** What a person should know who applies a change that was not delivered. */
export function warningsOn(delivery: Delivery, reason = ""): string[] {
  if (DELIVERED.includes(delivery) || delivery === "needs_review") return [];
  return [`The verdict on this change is "${delivery}". ${reason}`.trim()];
}

/** Throws unless the change may be applied now. One that has come to need review is held and queued. */
async function admit(change: Change, policy: Policy, ledger: Ledger, options: ApplyOptions): Promise<void> {
  const { run, state, delivery } = change;
  if (state === "applied")
    throw new GravlockError("not_applicable", `Change ${run} is already applied.`, "There is nothing to do.");
  const item = await ledger.queue.get(run);
  if (state === "rejected" || item?.decision?.approved === false) {
    const { by = "policy", why } = item?.decision ?? {};
    const reason = `Change ${run} was rejected by ${by}${why ? ` (${why})` : ""}.`;
    throw new GravlockError("not_applicable", reason, "Run the task again.");
  }

  const { denied, held } = await objectionsTo(policy, change.files);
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

  const isApproved = Boolean(options.approval ?? item?.decision);
  const isWaiting = !isApproved && (item !== undefined || state === "held");
  if (!isWaiting && options.by === "caller") requireDelivered(change, options);
  if (isApproved || (!isWaiting && held.length === 0)) return;

  const reason = item?.reason ?? (reasonsOf(held) || "A rule held it when it was made.");
  await ledger.queue.add({ id: run, kind: "change", run, reason });
  await ledger.changes.move(run, ["pending", "undone"], "held");
  const remedy = `A person can decide on it: gravlock queue show ${run}`;
  throw new GravlockError("needs_review", `Change ${run} is held for review. ${reason}`, remedy);
}

function requireDelivered({ run, delivery }: Change, { allowPartial }: ApplyOptions): void {
  if (DELIVERED.includes(delivery) || (delivery === "partial" && allowPartial)) return;
  const remedy =
    delivery === "partial"
      ? "To apply the edits that were made, ask again with allowPartial."
      : `Only a person can apply it, with \`gravlock apply ${run}\`.`;
  throw new GravlockError("not_applicable", `The verdict on change ${run} is "${delivery}".`, remedy);
}

function reasonsOf(decisions: readonly Decision[]): string {
  const reasons = decisions.slice(0, MAX_REASONS).map(({ reason }) => reason);
  if (decisions.length > MAX_REASONS) reasons.push(`And ${decisions.length - MAX_REASONS} more.`);
  return reasons.join(" ");
}

async function move(
  ledger: Ledger,
  run: string,
  from: ChangeState,
  to: ChangeState,
  note: Pick<Change, "appliedIn"> & { by: string },
): Promise<void> {
  if (!(await ledger.changes.move(run, [from], to, note))) throw overtaken(run);
}

// The write lock keeps out only this machine's processes.
function overtaken(run: string): GravlockError {
  const reason = `Someone else dealt with change ${run} meanwhile, so the files were left as they were.`;
  return new GravlockError("conflict", reason, `See \`gravlock runs ${run}\`.`);
}

function written(
  { run, workspace, delivery }: Change,
  state: WrittenChange["state"],
  files: readonly FileChange[],
) {
  return { run, state, workspace, delivery, files: files.map((file) => reportOn(file)) };
}
