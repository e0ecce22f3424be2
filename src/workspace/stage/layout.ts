import { mkdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import type { Pace } from "../../core/pace.ts";
import { isFolder } from "../stats.ts";
import type { StageLimits } from "./limits.ts";
import type { Omissions } from "./omissions.ts";

export interface Layout {
  workspace: string;
  stage: string;
  /** The temp folder that holds the stage. */
  scratch: string;
  /** A temp folder that commands may read and not write. */
  shared: string;
  /** Whether commands find the stage, and the stand-ins for `outerModules`, at the real paths. */
  isMounted: boolean;
  /** Whether the home folder, and with it the user's toolchains, lies in the workspace. */
  holdsHome: boolean;
  platform: NodeJS.Platform;
  /** Each `node_modules` above the workspace, where Node would look too. */
  outerModules: string[];
  /** Where the copy of a path in the workspace, or in `outerModules`, belongs. */
  placeOf(real: string): string;
}

/** What each step in the making of a stage needs. */
export interface StageJob {
  layout: Layout;
  limits: StageLimits;
  omissions: Omissions;
  pace: Pace;
}

/** The stage has the workspace's name, and as many of its parents as it takes to hold every `node_modules`. */
export function layOut(given: Omit<Layout, "stage" | "outerModules" | "placeOf">): Layout {
  const { workspace, scratch } = given;
  if (!isFolder(workspace)) {
    throw new GravlockError("no_workspace", `${workspace} is not a folder.`, "Name the project's folder.");
  }
  const outerModules = parentsOf(workspace)
    .map((parent) => join(parent, "node_modules"))
    .filter((folder) => isFolder(folder) && !join(workspace, "/").startsWith(join(folder, "/")));
  const top = dirname(outerModules.at(-1) ?? workspace);
  const placeOf = (real: string) => join(scratch, relative(top, real));
  const stage = placeOf(workspace);
  mkdirSync(stage, { recursive: true });
  return { ...given, stage, outerModules, placeOf };
}

/** Nearest first. */
export function parentsOf(absolute: string): string[] {
  const parent = dirname(absolute);
  return parent === absolute ? [] : [parent, ...parentsOf(parent)];
}
