import { existsSync } from "node:fs";
import { join } from "node:path";
import { GravlockError, messageOf } from "../core/errors.ts";
import type { Launch } from "../system/child.ts";
import { childEnvironment } from "../system/environment.ts";
import type { System } from "../system/system.ts";

const ALWAYS = ["--no-config", "--hidden", "--no-follow"];
// `ignoreRules` reads no `.ignore` file and nothing above the repository, and ripgrep must not skip more than it does.
const IGNORING = [
  "--no-require-git",
  "--no-ignore-dot",
  "--no-ignore-parent",
  "--no-ignore-global",
  "--no-ignore-messages",
];
const OWN_IGNORE_FILES = [".geminiignore", ".gravlockignore"];

/**
 * How to run the bundled ripgrep in `root`, for `system.run` or `system.start`. End `args` with a path,
 * or it searches its stdin.
 *
 * Pass the paths that it prints through `ignoreRules` as well. ripgrep saves the time of searching ignored folders,
 * but it cannot read a UTF-16 ignore file, and lets a `--glob`, a named path or a `!` in `.gitignore` overrule the rest.
 */
export async function ripgrepLaunch(
  system: System,
  root: string,
  args: readonly string[],
  { includeIgnored = false }: { includeIgnored?: boolean } = {},
): Promise<Launch> {
  const own = OWN_IGNORE_FILES.filter((name) => existsSync(join(root, name)));
  const ignoring = includeIgnored
    ? ["--no-ignore"]
    : [...IGNORING, ...own.map((name) => `--ignore-file=${name}`)];
  return {
    command: await ripgrepPath(),
    // An --iglob outranks every --glob, whatever their order.
    args: [...ALWAYS, ...ignoring, "--iglob=!.git", ...args],
    cwd: root,
    env: childEnvironment(system.host, "command"),
  };
}

async function ripgrepPath(): Promise<string> {
  try {
    return (await import("@vscode/ripgrep")).rgPath;
  } catch (cause) {
    const reason = `The bundled ripgrep is missing: ${messageOf(cause)}`;
    throw new GravlockError("not_installed", reason, "Install gravlock again, with optional dependencies.", {
      cause,
    });
  }
}
