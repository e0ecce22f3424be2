import { isAbsolute, posix } from "node:path";
import { GravlockError } from "../core/errors.ts";
import { type ConfinedPath, confine } from "../workspace/confine.ts";

/** Where the managed agent has its files, and so a name for the workspace in any agent's calls. */
export const AGENT_ROOT = "/workspace";

// A quoted or bare word of a shell command, or the start of a here-document, which takes all that follows.
const WORD = /<<[\s\S]*|"[^"]*"|'[^']*'|[^\s"'<>|&;()]+/g;

/** The agent's own names for the workspace: `/workspace`, the folder where a log was recorded, or a stage. */
export class AgentPaths {
  readonly #roots: string[];

  constructor(roots: readonly string[]) {
    // Longest first, since one may lie inside another.
    this.#roots = roots.map((root) => slashed(root).replace(/\/+$/, "")).sort((a, b) => b.length - a.length);
  }

  /** A path under one of those roots, made relative. Any other stays as it is, for `confine` to judge. */
  relative(path: string): string {
    const rest = this.#restOf(path);
    if (rest !== undefined) return `.${rest}`;
    // An agent on Windows spells relative paths its own way too.
    return this.#roots.some(isWindowsPath) && !isWindowsPath(path) ? path.replaceAll("\\", "/") : path;
  }

  /** A command with each word that is such a path pointed at `folder`. Text that only mentions one stays. */
  inCommand(command: string, folder: string): string {
    return command.replace(WORD, (word) => {
      const quote = /^["']/.exec(word)?.[0] ?? "";
      const path = quote ? word.slice(1, -1) : word;
      const rest = this.#restOf(path);
      if (rest === undefined || path.includes("\n")) return word;
      if (/^[\w./:\\@+~-]+$/.test(folder)) return quote + folder + rest + quote;
      const quoted = folder.startsWith("/") ? `'${folder.replaceAll("'", "'\\''")}'` : `"${folder}"`;
      return quoted + quote + rest + quote;
    });
  }

  /** What follows the root, with its leading slash. */
  #restOf(path: string): string | undefined {
    if (!isAbsolute(path) && !isWindowsPath(path)) return undefined;
    const spelled = slashed(path);
    const root = this.#roots.find((one) => {
      const start = spelled.slice(0, one.length);
      const matches = isWindowsPath(one) ? start.toLowerCase() === one.toLowerCase() : start === one;
      return matches && (spelled.length === one.length || spelled[one.length] === "/");
    });
    return root === undefined ? undefined : spelled.slice(root.length);
  }
}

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

// A log recorded on Windows may be replayed anywhere, so this goes by the path and not by the platform.
function isWindowsPath(path: string): boolean {
  return /^([a-z]:([\\/]|$)|\\\\)/i.test(path);
}

function slashed(path: string): string {
  return isWindowsPath(path) ? path.replaceAll("\\", "/") : path;
}
