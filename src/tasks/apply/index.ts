import { changeFromNotes } from "../../changes/undo-notes.ts";
import { reverse } from "../../changes/write/index.ts";
import type { Delivery } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { reportOn } from "../../gate/file-report.ts";
import type { FileReport } from "../../gate/report.ts";
import type { Change, ChangeState, Ledger, StoredRun } from "../../ledger/ledger.ts";
import { loadPolicy } from "../../runs/load-policy.ts";
import { personAt } from "../../runs/person.ts";
import { whileNothingElseLands } from "../../runs/recover.ts";
import type { Services } from "../../runs/services.ts";
import { type Applicant, admit, warningsOn } from "./checks.ts";
import { noChange } from "./no-change.ts";
import { folderFor, reachableRun, requireEnded, type Target } from "./target.ts";

export interface ApplyRequest extends Target, Applicant {
  /** The run itself is asking, having stored its last change. */
  isOwnRun?: boolean;
  signal?: AbortSignal;
}

/** A change that has just gone into the user's folder, or come out of it. */
export interface Landed {
  run: string;
  state: "applied" | "undone";
  workspace: string;
  delivery: Delivery;
  /** What was done to each file now, so for an undo the change's reverse. */
  files: FileReport[];
  notices: string[];
}

/** Writes a run's change into its workspace, all or nothing, if policy and its verdict let it land. */
export function applyChange(services: Services, request: ApplyRequest): Promise<Landed> {
  return whileNothingElseLands(services, request.signal, async (ledger, land) => {
    const run = await reachableRun(ledger, request);
    if (!request.isOwnRun) await requireEnded(ledger, run);
    const change = await ledger.changes.get(run.id);
    if (!change) throw await noChange(ledger, run, "apply");
    const workspace = folderFor(services, run, "apply", request);
    await admit(change, loadPolicy(services, { workspace, roots: request.roots }), ledger, request);

    const { approval } = request;
    const by = request.by === "user" ? personAt(services) : "caller";
    const onLanded = async () => {
      let { state } = change;
      if (approval) {
        if (!(await ledger.queue.decide(run.id, { approved: true, by, ...approval })))
          throw overtaken(run.id);
        await move(ledger, run.id, state, "approved", { by });
        state = "approved";
      }
      const appliedIn = { machine: services.system.self.machine, workspace };
      await move(ledger, run.id, state, "applied", { by, appliedIn });
    };
    await land({ workspace, files: change.files, note: { run: run.id, direction: "apply" }, onLanded });
    const { delivery, files } = change;
    const notices = warningsOn(delivery, run.reason);
    return {
      run: run.id,
      state: "applied",
      workspace,
      delivery,
      files: files.map((file) => reportOn(file)),
      notices,
    };
  });
}

/** Takes an applied change out again, all or nothing. Policy has no say: the way back is always open. */
export function undoChange(
  services: Services,
  request: Omit<Target, "roots"> & { signal?: AbortSignal },
): Promise<Landed> {
  return whileNothingElseLands(services, request.signal, async (ledger, land) => {
    const run = await reachableRun(ledger, request);
    await requireEnded(ledger, run);
    const stored = await ledger.changes.get(run.id);
    if (stored && stored.state !== "applied") {
      const reason = `Change ${run.id} is ${stored.state}, not applied.`;
      throw new GravlockError("not_applicable", reason, "There is nothing to undo.");
    }
    if (!stored && run.workspace === null) throw await noChange(ledger, run, "undo");
    const workspace = folderFor(services, run, "undo", request, stored?.appliedIn);
    const change = stored ?? (await rebuild(ledger, run, workspace));

    const files = reverse(change.files);
    const onLanded = () => move(ledger, run.id, "applied", "undone", { by: personAt(services) });
    await land({ workspace, files, note: { run: run.id, direction: "undo" }, onLanded });
    const { delivery } = change;
    return {
      run: run.id,
      state: "undone",
      workspace,
      delivery,
      files: files.map((file) => reportOn(file)),
      notices: [],
    };
  });
}

/** A live run that died never stored its change. It is stored now, so that the undo is like any other. */
async function rebuild(ledger: Ledger, run: StoredRun, workspace: string): Promise<Change> {
  const files =
    run.delivery && run.delivery !== "interrupted" ? [] : await changeFromNotes(ledger, run.id, workspace);
  if (files.length === 0) throw await noChange(ledger, run, "undo");
  const change: Change = { run: run.id, workspace, state: "applied", delivery: "interrupted", files };
  await ledger.changes.save(change);
  return change;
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

// The landing lock keeps out only this machine's processes.
function overtaken(run: string): GravlockError {
  const reason = `Someone else dealt with change ${run} meanwhile, so the files were left as they were.`;
  return new GravlockError("conflict", reason, `See \`gravlock runs ${run}\`.`);
}
