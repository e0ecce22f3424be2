import {
  type ApplyOptions,
  applyStored,
  undoStored,
  type WrittenChange,
  warningsOn,
} from "../../changes/apply.ts";
import { objectionsTo } from "../../changes/objections.ts";
import { afterRecovery } from "../../changes/recover.ts";
import { changeToApply, changeToUndo } from "../../changes/store.ts";
import { GravlockError } from "../../core/errors.ts";
import type { Change, Ledger, StoredRun } from "../../ledger/ledger.ts";
import { loadPolicy } from "../../runs/load-policy.ts";
import { personAt, type Requester } from "../../runs/person.ts";
import type { Services } from "../../runs/services.ts";
import { findRun } from "../../runs/stored.ts";
import { isInside, realPathOf } from "../../workspace/confine.ts";
import { statsAt } from "../../workspace/stats.ts";

/** Which change, and where. */
interface ChangeRequest {
  /** The id of a run that the caller may reach. */
  run: string;
  /** The only folders that may be reached, as real paths. */
  roots?: readonly string[];
  /** The folder to use in place of the run's own, as an absolute path. */
  workspace?: string;
  signal?: AbortSignal;
}

interface ApplyRequest extends ChangeRequest, ApplyOptions {
  /** The run itself is asking, having stored its last change. */
  isOwnRun?: boolean;
}

/** Writes a run's change into the user's files. */
export function applyChange(services: Services, request: ApplyRequest): Promise<WrittenChange> {
  return afterRecovery(services, request.signal, async (writer) => {
    const run = await findRun(writer.ledger, request.run);
    if (!request.isOwnRun) await requireEnded(writer.ledger, run);
    const change = await changeToApply(writer.ledger, run.id);
    const workspace = folderFor(services, run, "apply", request);
    const policy = loadPolicy(services, { workspace, roots: request.roots });
    const options = { ...request, policy, person: personAt(services) };
    const applied = await applyStored(writer, { ...change, workspace }, options);
    return { ...applied, notices: warningsOn(change.delivery, run.reason) };
  });
}

/** Takes a run's change out of them again. */
export function undoChange(
  services: Services,
  request: ChangeRequest & { by: Requester },
): Promise<WrittenChange> {
  return afterRecovery(services, request.signal, async (writer) => {
    const run = await findRun(writer.ledger, request.run);
    await requireEnded(writer.ledger, run);
    const change = await changeToUndo(writer.ledger, run, (appliedIn) =>
      folderFor(services, run, "undo", request, appliedIn),
    );
    const isCaller = request.by === "caller";
    if (isCaller) await requireUnguarded(services, change, request.roots);
    return { ...(await undoStored(writer, change, isCaller ? "caller" : personAt(services))), notices: [] };
  });
}

/** A model must not take back what a person approved, or reach by an undo the files that policy keeps from it. */
async function requireUnguarded(
  services: Services,
  change: Change,
  roots?: readonly string[],
): Promise<void> {
  const { run, workspace, files } = change;
  const { denied, held } = await objectionsTo(loadPolicy(services, { workspace, roots }), files);
  const wasHeld = await (await services.ledger()).queue.get(run);
  if (!wasHeld && denied.length + held.length === 0) return;
  const remedy = `Only a person can undo it, with \`gravlock undo ${run}\`.`;
  throw new GravlockError("not_applicable", `Policy guards what change ${run} touches.`, remedy);
}

/** A run that goes on may yet store another change, which would take the place of the one that was applied. */
async function requireEnded(ledger: Ledger, run: StoredRun): Promise<void> {
  if (run.status !== "running") return;
  await ledger.runs.interruptAbandoned();
  if ((await ledger.runs.get(run.id))?.status !== "running") return;
  throw new GravlockError(
    "not_applicable",
    `Run ${run.id} is still running.`,
    "Wait for it to end, or stop it.",
  );
}

/** The folder to apply in, which is where the run was, or to undo in, which is where its change went. */
function folderFor(
  services: Services,
  run: StoredRun,
  direction: "apply" | "undo",
  { roots, workspace: named }: ChangeRequest,
  appliedIn?: Change["appliedIn"],
): string {
  const { machine, workspace } = appliedIn ?? { machine: run.owner.machine, workspace: run.workspace };
  // A ledger in a file has one machine, whose name may change from one network to the next.
  const isThisMachine =
    services.settings.ledger.url === undefined || machine === services.system.self.machine;
  const wanted = named ?? (isThisMachine ? workspace : null);
  if (wanted === null) {
    const reason = `Change ${run.id} belongs to ${workspace} on the machine ${machine}.`;
    throw new GravlockError(
      "not_applicable",
      reason,
      `To ${direction} it here, name the folder with --workspace.`,
    );
  }
  const folder = realPathOf(wanted);
  if (!statsAt(folder)?.isDirectory())
    throw new GravlockError(
      "not_found",
      `${wanted} is not a folder.`,
      "Name the project's folder with --workspace.",
    );
  if (roots && !roots.some((root) => isInside(root, folder)))
    throw new GravlockError(
      "outside_workspace",
      `${wanted} now leads outside the roots.`,
      "Leave it to the user.",
    );
  return folder;
}
