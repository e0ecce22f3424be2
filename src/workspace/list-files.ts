import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { errnoOf, GravlockError, toGravlockError } from "../core/errors.ts";
import { grouped } from "../core/wording.ts";
import type { System } from "../system/system.ts";
import { confine } from "./confine.ts";
import { type IsIgnored, ignoreRules } from "./ignore-rules.ts";

export interface ListOptions {
  /** A folder inside the root. Paths are still given from the root. */
  under?: string;
  signal?: AbortSignal;
}

export interface Entry {
  /** From the root, with forward slashes. It ends with one for a folder that was not entered. */
  path: string;
  kind: "file" | "symlink" | "special" | "ignored" | "unreadable";
}

const GIT_FOLDER = /(^|\/)\.git(\/|$)/i;
const MAX_ENTRIES = 500_000;
// Folders are read synchronously, which is much faster, so a server's other calls get a turn this often.
const FOLDERS_PER_TURN = 32;

/** The regular files that no ignore file keeps out, sorted. No symlink is followed or listed. */
export async function listFiles(system: System, root: string, options: ListOptions = {}): Promise<string[]> {
  const entries = await listEntries(system, root, options);
  return entries.filter(({ kind }) => kind === "file").map(({ path }) => path);
}

/** The same, with everything that was passed over. `rg --files` cannot tell of those, hence a walk of our own. */
export async function listEntries(system: System, root: string, options: ListOptions = {}): Promise<Entry[]> {
  const { under = ".", signal } = options;
  const byRules = ignoreRules(system.host, root);
  const isIgnored: IsIgnored = (path) => GIT_FOLDER.test(path) || byRules(path);
  const start = confine(root, under).relative;
  if (start !== "." && isIgnored(`${start}/`)) return [{ path: `${start}/`, kind: "ignored" }];
  return walk(root, start, isIgnored, signal);
}

async function walk(
  root: string,
  start: string,
  isIgnored: IsIgnored,
  signal?: AbortSignal,
): Promise<Entry[]> {
  const entries: Entry[] = [];
  const folders = [start === "." ? "" : `${start}/`];
  for (const [at, folder] of folders.entries()) {
    if (at % FOLDERS_PER_TURN === 0) await nextTurn();
    signal?.throwIfAborted();
    const children = childrenOf(root, folder);
    if (!children) entries.push({ path: folder || "./", kind: "unreadable" });
    for (const child of children ?? []) {
      const path = pathOf(folder, child);
      if (isIgnored(path)) entries.push({ path, kind: "ignored" });
      else if (child.isDirectory()) folders.push(path);
      else entries.push({ path, kind: kindOf(child) });
    }
    if (entries.length + folders.length > MAX_ENTRIES) throw tooMany(start);
  }
  return entries.sort((a, b) => (a.path < b.path ? -1 : 1));
}

function childrenOf(root: string, folder: string): Dirent[] | undefined {
  try {
    return readdirSync(join(root, folder), { withFileTypes: true });
  } catch (error) {
    if (["EACCES", "EPERM", "ENOENT", "ENOTDIR"].includes(errnoOf(error) ?? "")) return undefined;
    throw toGravlockError(error);
  }
}

function pathOf(folder: string, child: Dirent): string {
  return child.isDirectory() ? `${folder}${child.name}/` : folder + child.name;
}

function kindOf(child: Dirent): Entry["kind"] {
  if (child.isFile()) return "file";
  return child.isSymbolicLink() ? "symlink" : "special";
}

function tooMany(folder: string): GravlockError {
  const reason = `${folder === "." ? "The workspace" : folder} holds more than ${grouped(MAX_ENTRIES)} files and folders.`;
  return new GravlockError(
    "too_large",
    reason,
    "Name a smaller folder, or list generated ones in .gravlockignore.",
  );
}
