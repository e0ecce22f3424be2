import type { FileChange, FileVersion } from "../../core/change.ts";
import { sha256 } from "../../core/digest.ts";
import { GravlockError } from "../../core/errors.ts";
import { requireSize } from "../../executor/read-version.ts";
import { foldersTo, isPlainPath } from "../../workspace/relative-path.ts";
import { conflict, holds, lookUp } from "./inspect.ts";
import type { Folders, Landing, LandingNote, Print } from "./journal.ts";
import { planFolders } from "./plan-folders.ts";

interface Order {
  workspace: string;
  files: readonly FileChange[];
  /** Folders that have to stand afterwards, even empty. */
  wanted: Folders;
  direction: LandingNote["direction"];
  platform: NodeJS.Platform;
}

/** Checks every precondition and works out every step. It only reads. */
export function planLanding(order: Order): Pick<Landing, "steps" | "made" | "removed" | "remembered"> {
  const { workspace, files, wanted } = order;
  checkChange(order);
  const { standing, isOpen, made, removed, remembered } = planFolders(workspace, files, wanted);

  const isReady = (file: FileChange) => {
    if (file.before) return holds(workspace, file.path, printOf(file.before)) && keepsMode(file, order);
    return isOpen(file.path) && standing(file.path) === undefined;
  };
  const conflicts = files.filter((file) => !isReady(file)).map(({ path }) => path);
  if (conflicts.length > 0) throw conflict(conflicts);

  const steps = files.map(({ path, before, after }) => ({
    path,
    before: before && printOf(before),
    after: after && printOf(after),
    home: foldersTo(path).findLast((folder) => standing(folder)) ?? "",
  }));
  return { steps, made, removed, remembered };
}

function printOf({ kind, digest, bytes }: FileVersion): Print {
  return { kind, digest, size: bytes.length };
}

/** A mode that the user has set since survives an edit. Where it would not, an undo could not bring it back. */
function keepsMode({ path, before, after }: FileChange, { workspace, direction }: Order): boolean {
  if (direction === "undo" || before?.kind !== "file") return true;
  if (after?.kind === "file" && after.mode === before.mode) return true;
  return ((lookUp(workspace, path)?.mode ?? 0) & 0o777) === (before.mode & 0o777);
}

function checkChange({ files, platform }: Order): void {
  const written = new Set(files.filter(({ after }) => after).map(({ path }) => path));
  const seen = new Set<string>();
  for (const { path, before, after } of files) {
    if (!isPlainPath(path, platform)) {
      const reason = `${path} is not a plain path inside the workspace.`;
      throw new GravlockError("outside_workspace", reason, "Run the task again.");
    }
    const damaged = (problem: string) =>
      new GravlockError("invalid_input", `The change is damaged: ${path} ${problem}.`, "Run the task again.");
    if (seen.has(path)) throw damaged("is in it twice");
    if (after && foldersTo(path).some((folder) => written.has(folder))) throw damaged("lies inside a file");
    if (after && sha256(after.bytes) !== after.digest) throw damaged("does not match its digest");
    requireSize(path, Math.max(before?.bytes.length ?? 0, after?.bytes.length ?? 0));
    seen.add(path);
  }
}
