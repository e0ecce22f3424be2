import { join } from "node:path";
import type { EditAction, LookAction } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { diffOf } from "../../executor/diff.ts";
import { unmasked } from "../../executor/edit/unmask.ts";
import { look } from "../../executor/look.ts";
import { missingFile, planEdit } from "../../executor/plan-edit.ts";
import type { ConfinedPath } from "../../workspace/confine.ts";
import { spellingOnDisk } from "../../workspace/spelling.ts";
import { isFolder, statsAt } from "../../workspace/stats.ts";
import { withheld } from "../../workspace/visibility.ts";
import { parentOf } from "../../workspace/walk.ts";
import { namesOf } from "../locate.ts";
import type { Hearing, Prepared, Setting } from "./hearing.ts";

export async function prepareLook(action: LookAction, hearing: Hearing): Promise<Prepared> {
  const { setting } = hearing;
  const { place, paths } = setting;
  const typed = paths.relative(action.path);
  const path = spellingOnDisk(place.root, typed);
  const target = hearing.locate(path === typed ? action.path : path);
  hearing.permit({ kind: "read", path: target.relative });
  await requireInSight(target, setting);
  return {
    perform: () => look({ ...action, path }, { ...setting, root: place.root }),
    rehearse() {
      if (action.kind === "read" && place.versionAt(target) === null) throw missingFile(target.relative);
    },
  };
}

export async function prepareEdit(action: EditAction, hearing: Hearing): Promise<Prepared> {
  const { findings, setting } = hearing;
  const { place, paths } = setting;
  const target = hearing.locate(action.path, action.kind === "delete");
  const path = target.relative;
  // By its names first, so that no refusal can tell anything of what a protected file holds.
  for (const name of namesOf(target, paths, action.path)) hearing.permit({ kind: "edit", path: name });
  await requireInSight(target, setting);
  const encoding = setting.visibility.encodingOf(path);
  const version = place.versionAt(target);
  const real = await unmasked(action, { path, before: version, encoding }, setting.secrets);
  const { change, replacements, rangeMismatch } = planEdit(path, version, real, encoding);
  const { text, added, removed } = diffOf(change, encoding);
  hearing.permit({ kind: "edit", path, change, changedLines: added + removed });
  const [before, after] = [change.before?.digest ?? null, change.after?.digest ?? null];
  if (rangeMismatch) findings.rangeMismatch = true;
  const perform = async () => {
    await place.write(change);
    if (change.before === null && place.root === setting.workspace) setting.visibility.open(path);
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

/**
 * Refuses a path at which the user has something that the agent may not see. Told that the file does not exist, an
 * agent would write a new one over the user's, and an edit that it may try is a way to read.
 */
async function requireInSight(
  target: ConfinedPath,
  { place, workspace, visibility }: Setting,
): Promise<void> {
  const { relative, absolute } = target;
  // Also for a new file, so that the rules there are known before the agent can add a `.gitignore` to them.
  await visibility.learn(parentOf(relative));
  const isUsers = place.root === workspace ? statsAt(absolute) : place.lacks?.(target);
  if (!isUsers || relative === ".") return;
  const barrier = visibility.whyClosed(isFolder(join(workspace, relative)) ? `${relative}/` : relative);
  if (barrier) throw withheld(`${relative} exists, but`, barrier);
  if (place.root === workspace) return;
  const reason = `${relative} exists, but this copy of the project leaves it out.`;
  throw new GravlockError("not_found", reason, "Leave it as it is, and say so if it needs a change.");
}
