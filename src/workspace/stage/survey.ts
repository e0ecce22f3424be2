import { type Dirent, lstatSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { count, size } from "../../core/wording.ts";
import type { System } from "../../system/system.ts";
import { repositoryOf } from "../ignore-rules.ts";
import { foldersTo } from "../relative-path.ts";
import { isFolder } from "../stats.ts";
import { isDependencyPath, linkableKindOf } from "./dependency-names.ts";
import { IgnoreRules } from "./ignore-rules.ts";
import type { StageJob } from "./layout.ts";
import { type Stamp, stampOf } from "./stamp.ts";
import { trackedFiles } from "./tracked-files.ts";

/** What a stage is to hold. Paths are relative to the workspace, and a folder comes before its contents. */
export interface Survey {
  folders: Map<string, number>;
  files: Map<string, Stamp>;
  links: string[];
  dependencies: string[];
  /** What is there but is not copied; for a folder, only the folder. */
  skipped: Set<string>;
  /** For each folder, named with a final slash. The workspace is "". */
  rules: Map<string, IgnoreRules>;
  notices: string[];
}

/** Decides on every path before anything is copied, so that a workspace past the limits is refused at once. */
export async function surveyWorkspace(
  system: System,
  job: StageJob,
  leaveOut: (relative: string) => boolean,
  signal: AbortSignal | undefined,
): Promise<Survey> {
  const { layout, omissions, pace } = job;
  const survey: Survey = {
    ...{ folders: new Map(), files: new Map(), links: [], dependencies: [] },
    ...{ skipped: new Set(), rules: new Map(), notices: [] },
  };
  const tracked = new Set<string>();
  const ownTemp = dirname(layout.scratch);
  let bytes = 0;

  async function visit(folder: string, inherited: IgnoreRules): Promise<void> {
    const absolute = join(layout.workspace, folder);
    const entries = omissions.attempt(folder, () => readdirSync(absolute, { withFileTypes: true })) ?? [];
    const rules = await enter(absolute, folder, entries, inherited);
    survey.rules.set(folder, rules);
    for (const entry of entries) {
      if (pace.isDue()) await pace.rest();
      const path = folder + entry.name;
      const fate = fateOf(entry, path, rules);
      if (fate === "dependency") survey.dependencies.push(path);
      if (fate !== "copy") survey.skipped.add(path);
      else if (admit(path)) await visit(`${path}/`, rules);
    }
  }

  async function enter(absolute: string, folder: string, entries: Dirent[], inherited: IgnoreRules) {
    const has = (name: string) => entries.some((entry) => entry.name === name);
    if (folder === "" ? repositoryOf(absolute) : has(".git")) await track(absolute, folder);
    const rules = has(".git") ? inherited.cleared() : inherited;
    return has(".gitignore") ? rules.with(absolute, folder) : rules;
  }

  async function track(absolute: string, folder: string): Promise<void> {
    const { paths, problem } = await trackedFiles(system, absolute, signal);
    for (const path of paths) {
      tracked.add(folder + path);
      for (const parent of foldersTo(folder + path)) tracked.add(parent);
    }
    if (problem === undefined) return;
    survey.notices.push(
      `The stage lacks any tracked file in ${absolute} that .gitignore matches: ${problem}.`,
    );
  }

  function fateOf(entry: Dirent, path: string, rules: IgnoreRules): "copy" | "skip" | "dependency" {
    if (isGit(entry.name) || leaveOut(path)) return "skip";
    if (tracked.has(path)) return "copy";
    if (!entry.isFile()) {
      const absolute = join(layout.workspace, path);
      if (absolute === ownTemp) return "skip";
      if (isInstalled(absolute, path, rules)) return "dependency";
    }
    if (!rules.ignores(entry.isDirectory() ? `${path}/` : path)) return "copy";
    return isDependencyPath(path) ? "dependency" : "skip";
  }

  /** Tells whether it is a folder. */
  function admit(path: string): boolean {
    const stats = omissions.attempt(path, () => lstatSync(`${layout.workspace}/${path}`));
    if (!stats) return false;
    if (stats.isFile()) {
      survey.files.set(path, stampOf(stats));
      bytes += stats.size;
    } else if (stats.isDirectory()) survey.folders.set(path, stats.mode);
    else if (stats.isSymbolicLink()) survey.links.push(path);
    else omissions.add("special", path);
    checkLimits(survey.files.size + survey.folders.size + survey.links.length, bytes, job);
    return stats.isDirectory();
  }

  await visit("", IgnoreRules.above(layout));
  return survey;
}

export function isGit(name: string): boolean {
  return name.length === 4 && name.toLowerCase() === ".git";
}

/** Asks about a file inside, since a rule may be `node_modules/*`, and a Python environment ignores itself. */
function isInstalled(absolute: string, path: string, rules: IgnoreRules): boolean {
  if (linkableKindOf(absolute) === undefined || !isFolder(absolute)) return false;
  return rules.with(absolute, `${path}/`).ignores(`${path}/any`);
}

function checkLimits(files: number, bytes: number, { layout, limits }: StageJob): void {
  if (files <= limits.files && bytes <= limits.bytes) return;
  const limit = files > limits.files ? count(limits.files, "file") : size(limits.bytes);
  const reason = `${layout.workspace} holds more than ${limit}, the most that a stage takes.`;
  throw new GravlockError(
    "too_large",
    reason,
    "Add data and build output to .gitignore, or use a subfolder.",
  );
}
