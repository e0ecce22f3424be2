import { posix } from "node:path";
import { GravlockError } from "../core/errors.ts";
import { type ConfinedPath, confine } from "../workspace/confine.ts";
import type { AgentPaths } from "./agent-paths.ts";

/** The canonical path. To delete a link is to delete the link, so with `keepLink` its last part is not followed. */
export function locate(root: string, paths: AgentPaths, typed: string, keepLink = false): ConfinedPath {
  const path = paths.relative(typed);
  const name = posix.basename(path);
  try {
    if (!keepLink || /^\.{0,2}$|[\\\0]/.test(name)) return confine(root, path);
    const folder = confine(root, posix.dirname(path));
    return { absolute: posix.join(folder.absolute, name), relative: posix.join(folder.relative, name) };
  } catch (error) {
    if (!(error instanceof GravlockError) || error.code !== "outside_workspace") throw error;
    throw new GravlockError(error.code, `${typed} is outside the workspace.`, error.remedy);
  }
}

/** The names to judge an edit by: a protected name stays protected when it is a link to an ordinary file. */
export function namesOf({ relative }: ConfinedPath, paths: AgentPaths, typed: string): string[] {
  const name = posix.normalize(paths.relative(typed));
  return name === relative || /^(\/|\.\.|[a-z]:)/i.test(name) ? [relative] : [relative, name];
}
