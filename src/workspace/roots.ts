import { GravlockError } from "../core/errors.ts";
import { expandPath } from "../core/folders.ts";
import type { Host } from "../core/host.ts";
import { some } from "../core/wording.ts";
import { confine, isInside, realPathOf } from "./confine.ts";
import { relativePath } from "./relative-path.ts";
import { isSecretFile } from "./secret-files.ts";
import { isFolder } from "./stats.ts";

/** The folders that a caller may reach, as real paths. */
export interface Roots {
  all: string[];
  /** The workspace of a call that names none. */
  usual: string | undefined;
}

/** The user's own roots if there are any, else the client's, else the launch folder. */
export function rootsOf(chosen: readonly string[], offered: readonly string[], host: Host): Roots {
  const implied = (folders: readonly string[]) =>
    folders.map(realPathOf).filter((folder) => isFolder(folder) && !isTooWide(folder, host));
  const [client, launch] = [implied(offered), implied([host.cwd])];
  const all = [chosen.map(existingRoot), client, launch].find((roots) => roots.length > 0) ?? [];
  const isWithin = (folder: string) => all.some((root) => isInside(root, folder));
  return { all, usual: [...client, ...launch].find(isWithin) ?? all[0] };
}

/** The workspace of one call. The caller may be a misled model, so it can only narrow the roots. */
export function chooseWorkspace(roots: Roots, asked: string | undefined, host: Host): string | undefined {
  if (!asked) return roots.usual;
  const wanted = expandPath(asked, host, roots.usual);
  const workspace = roots.all.map((root) => within(root, wanted)).find(Boolean);
  if (workspace === undefined) {
    const reach = roots.all.length > 0 ? `the roots (${some(roots.all)})` : "the roots, since there are none";
    const remedy = 'Only the user can add a root, with --root or "roots" in config.json.';
    throw new GravlockError("outside_workspace", `The workspace ${asked} is outside ${reach}.`, remedy);
  }
  // gravlock would withhold every file there, but a CLI that starts in it reads by its own rules.
  if (roots.all.some((root) => isInside(root, workspace) && isSecretFile(relativePath(root, workspace)))) {
    const reason = `The workspace ${asked} is a folder that holds secrets.`;
    throw new GravlockError("protected_path", reason, "Name the project's own folder.");
  }
  if (isFolder(workspace)) return workspace;
  throw new GravlockError(
    "not_found",
    `The workspace ${asked} is not a folder.`,
    "Name a folder that exists.",
  );
}

/** Every folder that the user or the client named. */
export function namedIn({ all, usual }: Roots): string[] {
  return usual === undefined ? all : [...all, usual];
}

export function requireWorkspace(workspace: string | undefined): string {
  if (workspace !== undefined) return workspace;
  const reason = "There is no workspace: gravlock was started in the home folder or above it.";
  throw new GravlockError("no_workspace", reason, "Start it in a project, or name one with --root.");
}

// Desktop clients start their servers in / or the home folder, and nobody means to share all of that.
export function isTooWide(folder: string, host: Host): boolean {
  return isInside(folder, realPathOf(host.home)) || /^([a-z]:)?[\\/]$/i.test(folder);
}

function existingRoot(root: string): string {
  if (isFolder(root)) return realPathOf(root);
  throw new GravlockError("invalid_settings", `${root} is not a folder.`, "Name a folder that exists.");
}

function within(root: string, wanted: string): string | undefined {
  try {
    return confine(root, wanted).absolute;
  } catch (error) {
    if (error instanceof GravlockError && error.code === "outside_workspace") return undefined;
    throw error;
  }
}
