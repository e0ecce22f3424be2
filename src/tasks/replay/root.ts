import { existsSync } from "node:fs";
import { join, win32 } from "node:path";
import { excerpt } from "../../core/wording.ts";
import type { CallReport } from "../../gate/call-report.ts";

const MAX_PATHS_TRIED = 100;
const MAX_PATH_CHARS = 1000;

/** Suggests a `--recorded-root`, if calls were refused for paths that look like another copy of the workspace. */
export function suggestRoot(calls: readonly CallReport[], workspace: string): string | undefined {
  const outside = calls.flatMap(({ code, path }) => (code === "outside_workspace" && path ? [path] : []));
  const paths = [...new Set(outside)]
    .filter((path) => win32.isAbsolute(path) && path.length <= MAX_PATH_CHARS)
    .slice(0, MAX_PATHS_TRIED)
    .map((path) => path.split(/[\\/]/))
    .filter((parts) => !parts.includes(".."));
  const root = commonest(paths.flatMap((parts) => rootOf(parts, workspace) ?? [])) ?? sharedFolder(paths);
  if (!root) return undefined;
  const word = /^[\w./:@+-]+$/.test(root) ? root : `'${excerpt(root).replaceAll("'", "'\\''")}'`;
  return `Calls were refused as outside the workspace. If the log was recorded in another folder, try --recorded-root ${word}`;
}

/** What comes before the longest end of a path that the workspace has too. */
function rootOf(parts: readonly string[], workspace: string): string | undefined {
  const start = parts.findIndex(
    (part, at) => at > 1 && part && existsSync(join(workspace, ...parts.slice(at))),
  );
  return start === -1 ? undefined : parts.slice(0, start).join("/");
}

function commonest(roots: readonly string[]): string | undefined {
  const votes = (root: string) => roots.filter((one) => one === root).length;
  return roots.toSorted((a, b) => votes(b) - votes(a))[0];
}

/** A folder at the top, such as /etc or /home, is nobody's project. */
function sharedFolder([first = [], ...others]: readonly string[][]): string | undefined {
  const end = first.findIndex(
    (part, at) => at === first.length - 1 || others.some((parts) => parts[at] !== part),
  );
  return end > 2 ? first.slice(0, end).join("/") : undefined;
}
