import { chmodSync, type Dirent, lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { foldersTo } from "../relative-path.ts";
import type { Baseline } from "./baseline.ts";
import { isDependencyPath } from "./dependency-names.ts";
import type { IgnoreRules } from "./ignore-rules.ts";
import type { Layout } from "./layout.ts";
import type { StageLimits } from "./limits.ts";
import { isGit } from "./survey.ts";

/** What a stage knows once it is made. Paths are relative. */
export interface StageState {
  layout: Layout;
  limits: StageLimits;
  baseline: Baseline;
  /** As they were at the start, so that an agent cannot hide a file by editing .gitignore. */
  rules: ReadonlyMap<string, IgnoreRules>;
  skipped: ReadonlySet<string>;
  dependencies: ReadonlySet<string>;
  leaveOut(relative: string): boolean;
  /** Edited on purpose, so they count even if they are ignored. */
  deliberate: Set<string>;
}

interface Found {
  path: string;
  isFolder: boolean;
}

/** Which entries of a folder count: those not ignored, all (it is one that policy must see), or only deliberate ones. */
type Reach = "usual" | "all" | "deliberate";

/**
 * Everything now in the stage but dependencies and build output, parents first. It follows no link.
 * `onOutput` hears of each file that is passed over as build output.
 */
export function* scan(state: StageState, onOutput?: (path: string) => void): Generator<Found> {
  const { layout, baseline, deliberate } = state;
  const leadsToDeliberate = new Set([...deliberate].flatMap(foldersTo));
  const passOver = (entry: Dirent, path: string, reach: Reach) => {
    if (entry.isFile() && reach === "usual") onOutput?.(path);
  };

  function* visit(folder: string, inherited: IgnoreRules | undefined, reach: Reach): Generator<Found> {
    const rules = state.rules.get(folder) ?? inherited;
    for (const entry of entriesOf(join(layout.stage, folder, "."))) {
      const [path, isFolder] = [folder + entry.name, entry.isDirectory()];
      const isOld = isFolder ? baseline.folders.has(path) : baseline.entries.has(path);
      const [counts, inner] = isOld ? [true, reach] : judge(state, entry, path, rules, reach);
      if (counts || (!isFolder && deliberate.has(path))) yield { path, isFolder };
      else passOver(entry, path, inner);
      if (isFolder && (inner !== "deliberate" || leadsToDeliberate.has(path))) {
        yield* visit(`${path}/`, rules, inner);
      }
    }
  }

  yield* visit("", undefined, "usual");
}

/** Whether a new entry counts, and how far to look inside it. */
function judge(
  state: StageState,
  entry: Dirent,
  path: string,
  rules: IgnoreRules | undefined,
  reach: Reach,
): [boolean, Reach] {
  if (reach === "deliberate" || state.dependencies.has(path)) return [false, "deliberate"];
  if (reach === "all" || isGit(entry.name) || state.leaveOut(path)) return [true, "all"];
  if (!rules?.ignores(entry.isDirectory() ? `${path}/` : path)) return [true, "usual"];
  // Installed packages carry test keys and agent files of their own.
  return [false, isDependencyPath(entry.name) ? "deliberate" : "usual"];
}

function entriesOf(folder: string): Dirent[] {
  const stats = lstatSync(folder);
  if (!stats.isDirectory()) {
    throw new GravlockError("conflict", `${folder} is no longer a folder.`, "Run the task again.");
  }
  // A folder's mode is no part of a change, and must not hide what is in it.
  if ((stats.mode & 0o700) !== 0o700) chmodSync(folder, stats.mode | 0o700);
  return readdirSync(folder, { withFileTypes: true });
}
