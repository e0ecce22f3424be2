import { existsSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import ignore, { type Ignore } from "ignore";
import { GravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { MIB } from "../core/limits.ts";
import { decodeText } from "../core/text.ts";
import { grouped } from "../core/wording.ts";
import { foldersAround } from "./projects.ts";
import { readRegularFile } from "./read-file.ts";
import { relativePath } from "./relative-path.ts";

/** Whether a path from the root, with forward slashes, is ignored. A folder's path ends with a slash. */
export type IsIgnored = (relative: string) => boolean;

const GIT_FILES = [".git/info/exclude", ".gitignore"];
const MAX_IGNORE_FILE_BYTES = MIB;
// A pattern becomes a regular expression, which has a greatest size, and backtracks at each `**`.
const MAX_PATTERNS = 20_000;
const MAX_PATTERN_CHARS = 4096;
const MAX_GLOBSTARS = 5;

/**
 * Git's ignore rules, and those of `.geminiignore` and `.gravlockignore`, in every folder. Each kind is judged
 * apart, so that a `!` line in one cannot bring back what another keeps out.
 */
export function ignoreRules(host: Host, root: string): IsIgnored {
  const top = repositoryOf(root) ?? root;
  const globalFile = path.join(host.env.XDG_CONFIG_HOME || path.join(host.home, ".config"), "git", "ignore");

  const prefix = top === root ? "" : `${relativePath(top, root)}/`;
  const repository = nestedRules(host, top, GIT_FILES, patternsIn(globalFile));
  // A workspace that its repository ignores, such as a scratch folder, would otherwise be empty.
  const git: IsIgnored =
    prefix && repository(prefix)
      ? nestedRules(host, root, GIT_FILES)
      : (relative) => repository(prefix + relative);
  const isHidden = hidingRules(host, root);
  return (relative) => git(relative) || isHidden(relative);
}

/**
 * The rules of `.geminiignore` and `.gravlockignore` alone: what the user keeps from a model, tracked or not.
 * Those above the root count too, or working in a subfolder would show it.
 */
export function hidingRules(host: Host, root: string): IsIgnored {
  const { folder, prefix } = foldersAround(root).at(-1) ?? { folder: root, prefix: "" };
  const kinds = [".geminiignore", ".gravlockignore"].map((name) => nestedRules(host, folder, [name]));
  return (relative) => kinds.some((isIgnored) => isIgnored(prefix + relative));
}

/** The rules of these files in every folder under `top`. Each is read when a path first needs it. */
function nestedRules(host: Host, top: string, names: readonly string[], first: string[] = []): IsIgnored {
  const ignorecase = host.platform === "darwin" || host.platform === "win32";
  const byFolder = new Map<string, Ignore | undefined>();
  const rulesIn = (folder: string): Ignore | undefined => {
    if (byFolder.has(folder)) return byFolder.get(folder);
    const own = names.flatMap((name) => patternsIn(path.join(top, folder, name)));
    const added = [...(folder === "" ? first : []), ...own.map((pattern) => rebased(pattern, folder))];
    const outer = folder === "" ? undefined : rulesIn(parentOf(folder));
    const rules =
      added.length === 0
        ? outer
        : ignore({ ignorecase, allowRelativePaths: true })
            .add(outer ?? [])
            .add(added);
    byFolder.set(folder, rules);
    return rules;
  };
  return (relative) => rulesIn(parentOf(relative))?.ignores(relative) ?? false;
}

function parentOf(relative: string): string {
  return relative.slice(0, relative.lastIndexOf("/", relative.length - 2) + 1);
}

/** A pattern of the ignore file in `folder` (empty, or with a final slash), as it would be written at the top. */
export function rebased(pattern: string, folder: string): string {
  if (folder === "") return pattern;
  const negation = pattern.startsWith("!") ? "!" : "";
  const body = pattern.slice(negation.length);
  const anchored = body.trimEnd().slice(0, -1).includes("/");
  return `${negation}/${folder.replace(/[\\*?[\]]/g, "\\$&")}${anchored ? body.replace(/^\//, "") : `**/${body}`}`;
}

/** The patterns of an ignore file, if there is one. */
export function patternsIn(file: string): string[] {
  if (!existsSync(file) || !statSync(file).isFile()) return [];
  const bytes = readRegularFile({ absolute: realpathSync(file), relative: file }, MAX_IGNORE_FILE_BYTES);
  const decoded = decodeText(bytes);
  if (!decoded) {
    const reason = `${file} is not text in one encoding, so there is no telling what it keeps out.`;
    throw new GravlockError("invalid_input", reason, "Save it again as UTF-8.");
  }
  return patternsOf(decoded.text, file);
}

/** A pattern that would take too long to match is refused. */
function patternsOf(text: string, file: string): string[] {
  const lines = text.split(/\r\n?|\n/);
  const excessive = lines.findIndex((line) => isPattern(line) && isExcessive(line));
  if (excessive === -1) return withinCount(lines.filter(isPattern), file);
  const reason = `${file} line ${excessive + 1} has over ${grouped(MAX_PATTERN_CHARS)} characters, or ** over ${MAX_GLOBSTARS} times.`;
  throw new GravlockError("too_large", reason, "Write a simpler pattern.");
}

function withinCount(patterns: string[], file: string): string[] {
  if (patterns.length <= MAX_PATTERNS) return patterns;
  const reason = `${file} has over ${grouped(MAX_PATTERNS)} patterns.`;
  throw new GravlockError("too_large", reason, "Name folders or use wildcards in place of single files.");
}

function isPattern(line: string): boolean {
  return /[^\s!/]/.test(line) && !line.startsWith("#");
}

function isExcessive(pattern: string): boolean {
  return pattern.length > MAX_PATTERN_CHARS || (pattern.match(/\*{2,}/g)?.length ?? 0) > MAX_GLOBSTARS;
}

/** The nearest folder, from this one up, that has a `.git`. */
export function repositoryOf(folder: string): string | undefined {
  if (existsSync(path.join(folder, ".git"))) return folder;
  const parent = path.dirname(folder);
  return parent === folder ? undefined : repositoryOf(parent);
}
