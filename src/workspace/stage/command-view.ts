import type { Mount } from "../../system/sandbox.ts";
import type { Dependencies } from "./dependencies.ts";
import { redirect, redirectPython } from "./redirect.ts";
import type { Repository } from "./repository.ts";
import type { StageState } from "./scan.ts";

/** What it takes for a command to find a stage as it would find the workspace. */
export interface CommandView {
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

export function commandView(
  { layout, baseline }: StageState,
  dependencies: Dependencies,
  repository: Repository,
): CommandView {
  const { workspace, placeOf, isMounted } = layout;
  const { readable, neighbours, environments, onDisk } = dependencies;
  const mirrored = [workspace, ...layout.outerModules];
  const own = mirrored.map((at): Mount => ({ access: "writable", source: placeOf(at), at }));
  const beganWith = (pattern: RegExp) => [...baseline.entries.keys()].some((path) => pattern.test(path));
  return {
    ...{ readable, neighbours, environments, onDisk, beganWith },
    seenAt: isMounted ? workspace : layout.stage,
    writable: mirrored.map(placeOf),
    shared: layout.shared,
    mounts: () => (isMounted ? [...own, ...dependencies.mounts()] : []),
    redirect(env) {
      const moved = layout.holdsHome ? { ...env } : redirect(env, layout);
      return isMounted || !beganWith(/\.py$/)
        ? moved
        : { ...moved, ...redirectPython(moved.PYTHONPATH, layout) };
    },
    withRepository: (work) => repository.lend(work),
  };
}
