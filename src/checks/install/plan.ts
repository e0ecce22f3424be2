import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import type { FileChange } from "../../core/change.ts";
import { GravlockError, messageOf } from "../../core/errors.ts";
import { excerpt, listed } from "../../core/wording.ts";
import { foldersTo } from "../../workspace/relative-path.ts";
import type { Stage } from "../../workspace/stage/index.ts";
import { manifestEdits } from "../dependencies.ts";
import { type ManifestEdit, ownPython, textAt } from "../project-files.ts";
import { DEFAULT_MANAGERS, MANAGERS, type PackageManager, type ProjectFolder } from "./managers.ts";
import { safeManifest } from "./manifests.ts";

/** One run of a package manager. */
export interface InstallStep {
  manager: PackageManager;
  /** Where it runs, from the workspace. */
  root: string;
  commands: ReturnType<PackageManager["commands"]>;
  /** What it is to find there in place of the old code's, by path from the workspace. */
  texts: Map<string, string>;
}

export interface DependencyEdit extends ManifestEdit {
  /** What a package manager is shown. */
  safe: string;
}

/** The edits that call for an install. Throws if one asks for more than packages from a registry. */
export function dependencyEdits(files: readonly FileChange[]): DependencyEdit[] {
  const edits = manifestEdits(
    files,
    MANAGERS.map(({ manifests }) => manifests),
  );
  return edits.flatMap((edit) => {
    const { text, foreign } = parsed(edit);
    if (foreign.length === 0) return text === edit.before ? [] : { ...edit, safe: text };
    throw refusal(`${edit.path} asks for more than packages from your registries: ${listed(foreign)}.`);
  });
}

/** `stage` holds the old code, so that the change has no say in which program runs. `prefix` leads to the workspace. */
export function planInstall(
  edits: readonly DependencyEdit[],
  files: readonly FileChange[],
  stage: Stage,
  prefix: string,
): InstallStep[] {
  const groups = new Map<string, { manager: PackageManager; root: string; edits: DependencyEdit[] }>();
  for (const edit of edits) {
    const { manager, root } = managerOf(edit.path, stage, prefix);
    const key = `${MANAGERS.indexOf(manager)} ${root}`;
    groups.set(key, { manager, root, edits: [...(groups.get(key)?.edits ?? []), edit] });
  }
  return [...groups.values()].map(({ manager, root, edits: own }) => {
    const steering = files.find(({ path }) =>
      manager.settings.some((name) => `/${path}`.endsWith(`/${name}`)),
    );
    if (steering) throw refusal(`The change also edits ${steering.path}, which steers ${manager.name}.`);
    const present = stage.files().map((path) => `${path}/`);
    const tracked = manager.makes
      .map((name) => posix.join(root, name))
      .find((place) => present.some((path) => path.startsWith(`${place}/`)));
    if (tracked) throw refusal(`Git does not ignore ${tracked}, so an install would change the project.`);

    // From the workspace, since a stage lacks those that are secret or ignored.
    const usersOwn = folderAt(join(stage.workspace, root));
    const settings = manager.settings
      .filter(usersOwn.has)
      .map((name) => [name, usersOwn.read(name)] as const);
    const beside = [...settings, ...Object.entries(manager.inputs?.(usersOwn, own) ?? {})];
    const texts = new Map([
      ...own.map(({ path, safe }) => [path, safe] as const),
      ...beside.map(([name, text]) => [posix.join(root, name), text] as const),
    ]);
    return { manager, root, commands: manager.commands(folderAt(join(stage.path, root))), texts };
  });
}

function managerOf(path: string, stage: Stage, prefix: string): Pick<InstallStep, "manager" | "root"> {
  const candidates = MANAGERS.filter(({ manifests }) => manifests.test(path));
  const managerAt = (folder: string) => candidates.find(({ manages }) => manages(folderAt(folder)));
  for (const root of [".", ...foldersTo(path)].reverse()) {
    const manager = managerAt(join(stage.path, root));
    if (manager) return { manager, root };
  }
  if (foldersTo(prefix).some((folder) => managerAt(join(stage.workspace, folder.replace(/[^/]+/g, "..")))))
    throw refusal(`${path} is installed from a folder above the workspace.`, "Work from the project's root.");
  const manager = candidates.find(({ name }) => name === DEFAULT_MANAGERS[posix.basename(path)]);
  if (manager) return { manager, root: posix.dirname(path) };
  throw refusal(`The project has no lock file or .venv that tells how to install ${path}.`);
}

function folderAt(folder: string): ProjectFolder {
  return {
    read: (name) => textAt(folder, name),
    has: (name) => existsSync(join(folder, name)),
    python: ownPython(folder),
  };
}

function parsed(edit: ManifestEdit) {
  if (edit.path.endsWith(".lockb")) throw refusal(`${edit.path} is not text.`);
  try {
    return safeManifest(edit);
  } catch (error) {
    const cause = excerpt(messageOf(error).split("\n", 1).join(""), 200);
    throw refusal(`${edit.path} cannot be read: ${cause}.`, "Correct the file.");
  }
}

function refusal(reason: string, remedy = "Only the user can install that."): GravlockError {
  return new GravlockError("unsupported", reason, remedy);
}
