import { join } from "node:path";
import ignore, { type Ignore } from "ignore";
import { patternsIn, rebased, repositoryOf } from "../ignore-rules.ts";
import { relativePath } from "../relative-path.ts";
import { statsAt } from "../stats.ts";
import { type Layout, parentsOf } from "./layout.ts";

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
    const fromTop = (folder: string) => (folder === top ? "" : `${relativePath(top, folder)}/`);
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
    const file = join(absolute, ".gitignore");
    // Git does not follow a linked .gitignore either.
    const patterns = statsAt(file)?.isFile() ? patternsIn(file) : [];
    if (patterns.length === 0) return this;
    const matcher = ignore({ ignorecase: this.#ignorecase, allowRelativePaths: true })
      .add(this.#matcher ?? [])
      .add(patterns.map((pattern) => rebased(pattern, this.#prefix + folder)));
    return new IgnoreRules(this.#ignorecase, this.#prefix, matcher);
  }
}
