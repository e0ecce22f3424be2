import { existsSync, realpathSync, statSync } from "node:fs";
import ignore, { type Ignore } from "ignore";
import { GravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { MIB } from "../core/limits.ts";
import { decodeText, undecodable } from "../core/text.ts";
import { grouped } from "../core/wording.ts";
import { foldersAround } from "./projects.ts";
import { readRegularFile } from "./read-file.ts";
import { relativePath } from "./relative-path.ts";
import { parentOf } from "./walk.ts";

/** Texts to use in place of the hiding files on disk, by path from the workspace. An empty one hides nothing. */
export type HidingTexts = ReadonlyMap<string, string>;

const HIDING_FILES = [".geminiignore", ".gravlockignore"];
const MAX_IGNORE_FILE_BYTES = MIB;
// A pattern becomes a regular expression, which has a greatest size, and backtracks at each `**`.
const MAX_PATTERNS = 20_000;
const MAX_PATTERN_CHARS = 4096;
const MAX_GLOBSTARS = 5;

/** The patterns in force in one folder, in git's syntax. A folder's path ends with a slash. */
export class Patterns {
  readonly #ignorecase: boolean;
  readonly #matcher: Ignore | undefined;

  constructor(ignorecase: boolean, matcher?: Ignore) {
    this.#ignorecase = ignorecase;
    this.#matcher = matcher;
  }

  match(path: string): boolean {
    return this.#matcher?.ignores(path) ?? false;
  }

  /** These, and then those of an ignore file in `folder`. */
  with(patterns: readonly string[], folder: string): Patterns {
    if (patterns.length === 0) return this;
    const matcher = ignore({ ignorecase: this.#ignorecase, allowRelativePaths: true })
      .add(this.#matcher ?? [])
      .add(patterns.map((pattern) => rebased(pattern, folder)));
    return new Patterns(this.#ignorecase, matcher);
  }
}

/**
 * Whether `.geminiignore` or `.gravlockignore` hides a path from the workspace. Each kind is judged apart, so that a
 * `!` line in one cannot undo the other. Those above the workspace count too, or a subfolder would show everything.
 */
export function hidingRules(host: Host, workspace: string, texts?: HidingTexts): (path: string) => boolean {
  const { folder: top, prefix } = foldersAround(workspace).at(-1) ?? { folder: workspace, prefix: "" };
  const patternsAt = (file: string) => {
    const text = texts?.get(relativePath(workspace, file));
    return text === undefined ? patternsIn(file) : patternsOf(text, file);
  };
  const start = top.replace(/[\\/]$/, "");
  const byFolder = new Map<string, Patterns[]>();
  const kindsIn = (folder: string): Patterns[] => {
    const kinds =
      byFolder.get(folder) ??
      HIDING_FILES.map((name, kind) => {
        const outer = folder === "" ? undefined : kindsIn(parentOf(folder))[kind];
        return (outer ?? new Patterns(foldsCase(host))).with(patternsAt(`${start}/${folder}${name}`), folder);
      });
    byFolder.set(folder, kinds);
    return kinds;
  };
  return (relative) => kindsIn(parentOf(prefix + relative)).some((kind) => kind.match(prefix + relative));
}

export function foldsCase({ platform }: Host): boolean {
  return platform === "darwin" || platform === "win32";
}

/** A pattern of the ignore file in `folder` (empty, or with a final slash), as it would be written at the top. */
function rebased(pattern: string, folder: string): string {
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
  const patterns = patternsOf(decoded.text, file);
  const fault = undecodable(file, decoded);
  // In a comment they do no harm, but such a pattern would let through what it was written to keep out.
  if (fault && patterns.some((pattern) => pattern.includes("\ufffd")))
    throw new GravlockError("invalid_input", fault, "Save it again as UTF-8.");
  return patterns;
}

/** A pattern that would take too long to match is refused. */
function patternsOf(text: string, file: string): string[] {
  // A lone CR ends a line too, except in the usual spellings of macOS's `Icon\r` file.
  const lines = text.split(/\r?\n|\r(?![\r\]])/);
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
