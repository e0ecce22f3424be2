import type { EditAction, LookAction } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { diffOf } from "../../executor/diff.ts";
import { look } from "../../executor/look.ts";
import { missingFile, planEdit } from "../../executor/plan-edit.ts";
import { judge } from "../../policy/index.ts";
import type { ConfinedPath } from "../../workspace/confine.ts";
import { namesOf } from "../locate.ts";
import type { Place } from "../places/place.ts";
import type { Hearing, Prepared } from "./hearing.ts";

export function prepareLook(action: LookAction, hearing: Hearing): Prepared {
  const { setting } = hearing;
  const { place, paths, policy } = setting;
  const target = hearing.locate(action.path);
  hearing.permit({ kind: "read", path: target.relative });
  const mayRead = (path: string) =>
    !setting.isHidden(path) && judge(policy, { kind: "read", path }).verdict === "allow";
  if (mayRead(target.relative)) requirePresent(place, target);
  return {
    perform: () =>
      look({ ...action, path: paths.relative(action.path) }, { ...setting, root: place.root, mayRead }),
    rehearse() {
      if (action.kind === "read" && place.versionAt(target) === null) throw missingFile(target.relative);
    },
  };
}

export function prepareEdit(action: EditAction, hearing: Hearing): Prepared {
  const { findings, setting } = hearing;
  const { place, paths } = setting;
  const target = hearing.locate(action.path, action.kind === "delete");
  const path = target.relative;
  // By its names first, so that no refusal can tell anything of what a protected file holds.
  for (const name of namesOf(target, paths, action.path)) hearing.permit({ kind: "edit", path: name });
  if (action.kind !== "write" || action.ifExists !== "overwrite") requirePresent(place, target);
  const { change, replacements, rangeMismatch } = planEdit(path, place.versionAt(target), action);
  const { text, added, removed } = diffOf(change);
  hearing.permit({ kind: "edit", path, change, changedLines: added + removed });
  const [before, after] = [change.before?.digest ?? null, change.after?.digest ?? null];
  if (rangeMismatch) findings.rangeMismatch = true;
  const perform = async () => {
    await place.write(change);
    Object.assign(findings, { diff: text, before, after });
    const note = before === after ? { note: "The file already held this, so nothing changed." } : {};
    return { status: "ok", path, ...(replacements > 0 && { replacements }), ...note };
  };
  // Shadow mode writes to memory only, and later edits build on this one.
  return {
    beforePerforming: () => place.beforeWriting?.(change, added + removed),
    perform,
    rehearse: perform,
  };
}

/** Told that the file does not exist, an agent would write a new one over the user's. */
function requirePresent(place: Place, target: ConfinedPath): void {
  if (!place.lacks?.(target)) return;
  const reason = `${target.relative} exists, but this copy of the project leaves it out, as it does what git ignores.`;
  throw new GravlockError("not_found", reason, "Leave it as it is, and say so if it needs a change.");
}
