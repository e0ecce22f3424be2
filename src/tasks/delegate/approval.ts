import { TRAITS } from "../../backends/traits.ts";
import { GravlockError } from "../../core/errors.ts";
import type { ApprovalMode, BackendName } from "../../core/runtime.ts";
import type { Settings } from "../../core/settings.ts";

// Nobody is there to ask and every edit is staged, so `default` and `auto_edit` come to the same.
const REACH: Record<ApprovalMode, number> = { plan: 0, default: 1, auto_edit: 1, yolo: 2 };

/** The mode of one run. A calling model can ask for less than the user's config grants, and never for more. */
export function approvalFor(
  { approvalMode, by }: { approvalMode?: ApprovalMode; by: "command line" | "caller" },
  settings: Settings,
): ApprovalMode {
  if (approvalMode === undefined) return settings.approvalMode;
  if (by === "command line" || REACH[approvalMode] <= REACH[settings.approvalMode]) return approvalMode;
  const reason = `A tool argument cannot grant the approval mode ${approvalMode}.`;
  const remedy = `Leave it out, or have the user set "approvalMode": "${approvalMode}" in gravlock's config.json.`;
  throw new GravlockError("policy_denied", reason, remedy);
}

/** Given before the turn, since a backend's own notices are lost when its turn fails. */
export function approvalNotice(approval: ApprovalMode, backend: BackendName): string | undefined {
  if (approval !== "yolo") return undefined;
  return TRAITS[backend].hasOwnShell
    ? `In yolo, only what ${backend}'s own commands do to the stage is in the diff and is judged. Only the OS sandbox, where there is one, keeps them out of the real workspace.`
    : `yolo changes nothing on ${backend}: gravlock runs every command, under its policy.`;
}
