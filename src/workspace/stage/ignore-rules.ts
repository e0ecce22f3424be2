import { lstatSync, readFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { decodeText } from "../../core/text.ts";
import { size } from "../../core/wording.ts";
import { patternsOf, rebased, repositoryOf } from "../ignore-rules.ts";
import { type Layout, parentsOf } from "./layout.ts";

const MAX_IGNORE_BYTES = MIB;

/** The .gitignore rules in force in one folder. Paths are relative to the workspace. */
export class IgnoreRules {
  readonly #ignorecase: boolean;
  /** From the top of the repository to the workspace, with a final slash unless it is empty. */
  readonly #prefix: string;
  readonly #matcher: Ignore | undefined;

  private constructor(ignorecase: boolean, prefix = "", matcher?: Ignore) {
    this.#ignorecase = ignorecase;
    this.#prefix = prefix;
    this.#matcher = matcher;
  }

  /** What a workspace inherits from the repository that it is a part of. */
  static above({ workspace, platform }: Layout): IgnoreRules {
    const none = new IgnoreRules(platform === "darwin" || platform === "win32");
    const top = repositoryOf(workspace);
    if (top === undefined || top === workspace) return none;
    const fromTop = (folder: string) =>
      folder === top ? "" : `${relative(top, folder).replaceAll(sep, "/")}/`;
    const parents = parentsOf(workspace).filter((parent) => parent.length >= top.length);
    const rules = parents.reduceRight((outer, parent) => outer.with(parent, fromTop(parent)), none);
    // A workspace that the repository ignores is not a part of it.
    if (rules.ignores(fromTop(workspace))) return none;
    return new IgnoreRules(none.#ignorecase, fromTop(workspace), rules.#matcher);
  }

  /** A folder is named with a final slash. */
  ignores(path: string): boolean {
    return this.#matcher?.ignores(this.#prefix + path) ?? false;
  }

  /** A repository inside another starts afresh. */
  cleared(): IgnoreRules {
    return new IgnoreRules(this.#ignorecase);
  }

  /** These rules and then those of the .gitignore in `absolute`, which `folder` names with a final slash. */
  with(absolute: string, folder: string): IgnoreRules {
    const patterns = readPatterns(join(absolute, ".gitignore"));
    if (patterns.length === 0) return this;
    const matcher = ignore({ ignorecase: this.#ignorecase, allowRelativePaths: true })
      .add(this.#matcher ?? [])
      .add(patterns.map((pattern) => rebased(pattern, this.#prefix + folder)));
    return new IgnoreRules(this.#ignorecase, this.#prefix, matcher);
  }
}

function readPatterns(file: string): string[] {
  const stats = lstatSync(file, { throwIfNoEntry: false });
  // Git does not follow a linked .gitignore either.
  if (!stats?.isFile()) return [];
  if (stats.size > MAX_IGNORE_BYTES) {
    throw new GravlockError("too_large", `${file} is over ${size(MAX_IGNORE_BYTES)}.`, "Shorten it.");
  }
  const bytes = readFileSync(file);
  return patternsOf(decodeText(bytes)?.text ?? bytes.toString(), file);
}
