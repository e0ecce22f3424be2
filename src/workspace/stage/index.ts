import { realpathSync } from "node:fs";
import type { FileChange } from "../../core/change.ts";
import { toGravlockError } from "../../core/errors.ts";
import type { System } from "../../system/system.ts";
import { Visibility } from "../visibility.ts";
import { Baseline } from "./baseline.ts";
import { changesOf } from "./changes.ts";
import { provideDependencies } from "./dependencies.ts";
import { layOut } from "./layout.ts";
import { STAGE_LIMITS, type StageLimits } from "./limits.ts";
import { Omissions } from "./omissions.ts";
import { pacer } from "./pace.ts";
import { restore } from "./restore.ts";
import { type StageState, scan } from "./scan.ts";
import { surveyWorkspace } from "./survey.ts";
import { isLeftOut } from "./unstaged.ts";

export interface StageOptions {
  /** What it closes is not copied, and never shows as deleted. Without it, the user's settings play no part. */
  visibility?: Visibility;
  /** Asked about each file, link and folder. What it picks is left out too, and counts as a change if it is made. */
  leaveOut?: (relative: string) => boolean;
  /** Copies dependency folders in place of linking them, for when no OS sandbox keeps them read-only. */
  isolate?: boolean;
  /** Hears what a change leaves out or leaves behind, each time that it is taken. */
  notify?: (notice: string) => void;
  /** Cancels the making of the stage. */
  signal?: AbortSignal;
  limits?: Partial<StageLimits>;
}

/** A disposable copy of a workspace. */
export interface Stage {
  /** A real path. */
  readonly path: string;
  /** For a sandbox: `path`, and the stand-ins for any `node_modules` above the workspace. */
  readonly writable: readonly string[];
  /** For a sandbox: the real folders that the stage links to, which it has to show read-only. */
  readonly readable: readonly string[];
  readonly notices: readonly string[];
  /** The files and links that are there now, sorted, without dependencies and build output. */
  files(): string[];
  /** Whether the user has something at this path that was not copied, such as an ignored file. */
  isLeftOut(relative: string): boolean;
  /** Call before editing a file, so that its first content is kept even if it is large. */
  remember(relative: string): void;
  /** The difference from how the stage began, sorted. Paths in `also` count even if they are ignored. */
  changes(also?: Iterable<string>): Promise<FileChange[]>;
  /** Puts the stage back to its start plus exactly these changes. Of what commands left, only cargo's cache stays. */
  restore(files: readonly FileChange[]): Promise<void>;
  remove(): Promise<void>;
}

export async function createStage(
  system: System,
  workspace: string,
  options: StageOptions = {},
): Promise<Stage> {
  const { leaveOut = () => false, isolate = false, notify = () => {}, signal } = options;
  const limits = { ...STAGE_LIMITS, ...options.limits };
  // The originals lie apart, where nothing that runs in the stage may write.
  const [scratch, originals] = [system.scratch("stage"), system.scratch("originals")];
  const remove = async () => void (await Promise.all([scratch.remove(), originals.remove()]));
  try {
    const layout = layOut(realpathSync.native(workspace), scratch.path, system.host.platform);
    const job = { layout, limits, omissions: new Omissions(), pace: pacer(signal) };
    const baseline = await Baseline.begin(layout, originals.path, limits);
    const visibility = options.visibility ?? new Visibility({ system, workspace: layout.workspace, signal });
    const survey = await surveyWorkspace(job, visibility, leaveOut);
    await baseline.copy(survey, job);
    const dependencies = await provideDependencies(survey.dependencies, job, isolate);
    await baseline.settle();

    const state: StageState = {
      ...{ layout, limits, baseline, visibility, leaveOut, notify },
      skipped: survey.skipped,
      dependencies: new Set(survey.dependencies),
      deliberate: new Set(),
    };
    return {
      path: layout.stage,
      writable: [layout.stage, ...layout.outerModules.map(layout.placeOf)],
      readable: dependencies.readable,
      notices: [...survey.notices, ...job.omissions.notices(), ...dependencies.notices],
      files: () => [...scan(state)].flatMap(({ path, isFolder }) => (isFolder ? [] : [path])).sort(),
      isLeftOut: (relative) => isLeftOut(state, relative),
      remember: (relative) => baseline.remember(relative, limits.changedFileBytes),
      changes: (also = []) => changesOf(state, also).catch(rethrowCoded),
      restore: (files) => restore(state, dependencies.mirror, files).catch(rethrowCoded),
      remove,
    };
  } catch (error) {
    await remove();
    throw toGravlockError(error);
  }
}

function rethrowCoded(error: unknown): never {
  throw toGravlockError(error);
}
