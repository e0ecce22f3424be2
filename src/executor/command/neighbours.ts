import { basename, join } from "node:path";
import { repositoryOf } from "../../workspace/git/ignores.ts";
import { relativePath } from "../../workspace/relative-path.ts";
import type { Visibility } from "../../workspace/visibility.ts";
import { walk } from "../../workspace/walk.ts";
import { guardedIn } from "./guarded.ts";
import type { CommandScope } from "./scope.ts";

const BUILT = /\.([cm]?[jt]sx?|map|css|wasm|node|tsbuildinfo)$/;

/** What a command must not read in the user's own packages that `node_modules` links to, such as a monorepo's. */
export async function hiddenInNeighbours(folders: readonly string[], scope: CommandScope): Promise<string[]> {
  const { secrets, signal, isAgent, visibilityAt } = scope;
  const hidden: string[][] = [];
  for (const folder of folders) {
    const { secret, readOnly } = await guardedIn(folder, secrets, signal);
    hidden.push(secret, readOnly);
    if (!isAgent || !visibilityAt) continue;
    // Git is then asked once for all the packages of a repository.
    const around = await visibilityAt(repositoryOf(folder) ?? folder);
    const start = startOf(folder, around);
    await around.learn(start);
    hidden.push(
      await withheldIn(folder, start && around.isIgnored(start) ? await visibilityAt(folder) : around),
    );
  }
  return hidden.flat();
}

/** What the workspace's own rule would keep off a stage, except built code, which the package is imported for. */
async function withheldIn(folder: string, visibility: Visibility): Promise<string[]> {
  const { workspace } = visibility;
  const isNeeded = (path: string) =>
    basename(path) === "node_modules" || (visibility.isIgnored(path) && holdsCode(workspace, path));
  const judge = (path: string) =>
    isNeeded(path) ? visibility.whyForbidden(path) : visibility.whyClosed(path);
  const enters = (path: string) => !isNeeded(path);
  const withheld: string[] = [];
  for await (const { path, dirent, barrier } of visibility.list(startOf(folder, visibility), {
    judge,
    enters,
  })) {
    // To hide a link would hide what it leads to.
    if (barrier && !dirent?.isSymbolicLink()) withheld.push(join(workspace, path));
  }
  return withheld;
}

function holdsCode(root: string, path: string): boolean {
  if (!path.endsWith("/")) return BUILT.test(path);
  for (const step of walk(root, path, () => {})) {
    if (BUILT.test(step.path)) return true;
    step.enter();
  }
  return false;
}

function startOf(folder: string, { workspace }: Visibility): string {
  return folder === workspace ? "" : `${relativePath(workspace, folder)}/`;
}
