import { realpathSync } from "node:fs";
import type { FileChange } from "../../core/change.ts";
import { toGravlockError } from "../../core/errors.ts";
import { pacer } from "../../core/pace.ts";
import type { Mount } from "../../system/sandbox.ts";
import type { System } from "../../system/system.ts";
import { isInside, realPathOf } from "../confine.ts";
import { readKnownFile } from "../read-file.ts";
import { Visibility } from "../visibility.ts";
import { StageBaseline } from "./baseline.ts";
import { changesOf, isLeftOut } from "./changes.ts";
import { type InstalledFolders, provideDependencies } from "./dependencies.ts";
import { type DigestWith, digestOf } from "./digests.ts";
import { layOut, Omissions, STAGE_LIMITS, type StageLimits } from "./layout.ts";
import { redirect } from "./redirect.ts";
import { type StageHistory, StageRepository } from "./repository.ts";
import { restore } from "./restore.ts";
import { type StageState, scan } from "./scan.ts";
import { surveyWorkspace } from "./survey.ts";

export interface StageOptions {
  /** What it closes is not copied, and never shows as deleted. Without it, the user's settings play no part. */
  visibility?: Visibility;
  /** Asked about each file, link and folder. What it picks is left out too, and counts as a change if it is made. */
  leaveOut?: (relative: string) => boolean;
  /** Copies dependency folders in place of linking them, for when no OS sandbox keeps them read-only. */
  isolate?: boolean;
  /** Hears what a change leaves out or leaves behind, each time that it is taken. */
  notify?: (notice: string) => void;
  /** Whether every command will run in a sandbox that `canMount`, and so can find the stage at the workspace's path. */
  mount?: boolean;
  history?: StageHistory;
  /** Cancels the making of the stage. */
  signal?: AbortSignal;
  limits?: Partial<StageLimits>;
}

/** A disposable copy of a workspace. */
export interface Stage {
  /** A real path. */
  readonly path: string;
  readonly workspace: string;
  readonly notices: readonly string[];
  /** The files and links that are there now, sorted, without dependencies and build output. */
  files(): string[];
  /** Digests the workspace as it was when the stage was made, as `digestWorkspace` would have then. */
  digest(): Promise<DigestWith>;
  /** Whether the user has something at this path that was not copied, such as an ignored file. */
  isLeftOut(relative: string): boolean;
  /** Call before editing a file, so that its first content is kept even if it is large. */
  remember(relative: string): void;
  /** The difference from how the stage began, sorted. Paths in `also` count even if they are ignored. */
  changes(also?: Iterable<string>): Promise<FileChange[]>;
  /** The writes that the last `changes` left out, since each would replace a file that the stage was not given. */
  dropped(): string[];
  /**
   * Puts the stage back to its start plus exactly these changes, on the workspace's packages or on those `installed`.
   * Of what commands left, only cargo's cache stays.
   */
  restore(files: readonly FileChange[], installed?: InstalledFolders): Promise<void>;
  remove(): Promise<void>;

  // The rest is what it takes for a command to find a stage as it would find the workspace.

  /** Where commands find the stage, and the path that they print: `workspace` if it is mounted, or else `path`. */
  readonly seenAt: string;
  /** For a sandbox: `path`, and the stand-ins for any `node_modules` above the workspace. */
  readonly writable: readonly string[];
  /** For a sandbox: the real folders that the stage links to, which it has to show read-only. */
  readonly readable: readonly string[];
  /** For a sandbox, to show read-only as well: the repository, and what else commands are given. */
  readonly shared: string;
  /** Those of `readable` that are the user's own packages, and so may hold secrets. */
  readonly neighbours: readonly string[];
  /** The real Python environments that it stands on. */
  readonly environments: readonly string[];
  /** For a sandbox, in the place of `writable`, if the stage is mounted. */
  mounts(): Mount[];
  /** A command's variables, with whatever led into the workspace leading into the stage. */
  redirect(env: Readonly<Record<string, string>>): Record<string, string>;
  /** Makes the stage a git repository for as long as `work` takes. */
  withRepository<T>(work: () => Promise<T>): Promise<T>;
  /** Where gravlock can read what a command finds at this path. Installed packages may be there only for commands. */
  onDisk(relative: string): string;
  /** Whether it began with a file whose path matches. */
  beganWith(pattern: RegExp): boolean;
}

export async function createStage(
  system: System,
  workspace: string,
  options: StageOptions = {},
): Promise<Stage> {
  const { leaveOut = () => false, isolate = false, notify = () => {}, signal } = options;
  const limits = { ...STAGE_LIMITS, ...options.limits };
  // The originals lie apart, where nothing that runs in the stage may write.
  const folders = [system.scratch("stage"), system.scratch("originals"), system.scratch("shared")] as const;
  const [scratch, originals, shared] = folders;
  const remove = async () => void (await Promise.all(folders.map((folder) => folder.remove())));
  try {
    const real = realpathSync.native(workspace);
    const holdsHome = isInside(real, realPathOf(system.host.home));
    const layout = layOut({
      ...{ workspace: real, scratch: scratch.path, shared: shared.path, platform: system.host.platform },
      holdsHome,
      // A mount there would cover the toolchains, or the stage itself.
      isMounted: options.mount === true && !holdsHome && !isInside(real, scratch.path),
    });
    const job = { layout, limits, omissions: new Omissions(), pace: pacer(signal) };
    const baseline = await StageBaseline.begin(layout, originals.path, limits);
    const visibility = options.visibility ?? new Visibility({ system, workspace: layout.workspace, signal });
    const survey = await surveyWorkspace(job, visibility, leaveOut, system.host.env);
    await baseline.copy(survey, job);
    let dependencies = await provideDependencies(survey, job, isolate);
    await baseline.settle();

    const state: StageState = {
      ...{ layout, limits, baseline, visibility, leaveOut, notify },
      skipped: survey.skipped,
      dependencies: new Set(survey.dependencies),
      deliberate: new Set(),
      dropped: [],
    };
    const repository = new StageRepository(system, state, options.history);
    let standsOn: InstalledFolders | undefined;
    const restoreOn = async (files: readonly FileChange[], installed: InstalledFolders | undefined) => {
      await restore(state, dependencies, files);
      if (installed === standsOn) return;
      await dependencies.remove();
      dependencies = await provideDependencies(survey, job, isolate, installed);
      state.dependencies = new Set([...survey.dependencies, ...(installed?.paths ?? [])]);
      standsOn = installed;
    };
    const mirrored = [real, ...layout.outerModules];
    const own = mirrored.map((at): Mount => ({ access: "writable", source: layout.placeOf(at), at }));
    const beganWith = (pattern: RegExp) => [...baseline.entries.keys()].some((path) => pattern.test(path));
    return {
      path: layout.stage,
      workspace: layout.workspace,
      notices: [...survey.notices, ...job.omissions.notices(), ...dependencies.notices],
      files: () =>
        [...scan(state)]
          .flatMap(({ path, isFolder }) => (isFolder || repository.owns(path) ? [] : [path]))
          .sort(),
      digest: () =>
        digestOf(
          survey,
          (path) => (baseline.entries.has(path) ? baseline.firstContent(path) : undefined),
          pacer(),
        ),
      isLeftOut: (relative) => isLeftOut(state, relative),
      remember(relative) {
        dependencies.requireEditable(relative);
        baseline.remember(relative, limits.changedFileBytes);
      },
      changes: async (also = []) =>
        (await changesOf(state, also).catch(rethrowCoded)).filter(({ path }) => !repository.owns(path)),
      dropped: () => state.dropped,
      restore: (files, installed) => restoreOn(files, installed).catch(rethrowCoded),
      remove,

      get readable() {
        return dependencies.readable;
      },
      get neighbours() {
        return dependencies.neighbours;
      },
      get environments() {
        return dependencies.environments;
      },
      onDisk: (relative) => dependencies.onDisk(relative),
      beganWith,
      seenAt: layout.isMounted ? real : layout.stage,
      writable: mirrored.map(layout.placeOf),
      shared: layout.shared,
      mounts: () => (layout.isMounted ? [...own, ...dependencies.mounts()] : []),
      redirect: (env) => redirect(env, layout, beganWith(/\.py$/)),
      withRepository: (work) => repository.lend(work),
    };
  } catch (error) {
    await remove();
    throw toGravlockError(error);
  }
}

/** Digests what a stage of a workspace would hold, with nothing copied. `workspace` is a real path. */
export async function digestWorkspace(
  system: System,
  workspace: string,
  { visibility, leaveOut, signal }: Required<Pick<StageOptions, "visibility" | "leaveOut" | "signal">>,
): Promise<DigestWith> {
  // The survey learns from this where the temp folders are, which may be inside the workspace.
  const scratch = system.scratch("survey");
  try {
    const layout = { workspace, scratch: scratch.path };
    const job = { layout, limits: STAGE_LIMITS, omissions: new Omissions(), pace: pacer(signal) };
    const survey = await surveyWorkspace(job, visibility, leaveOut, system.host.env);
    return await digestOf(survey, (path, size) => readKnownFile(`${workspace}/${path}`, size), job.pace);
  } finally {
    await scratch.remove();
  }
}

function rethrowCoded(error: unknown): never {
  throw toGravlockError(error);
}
