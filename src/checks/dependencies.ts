import { posix } from "node:path";
import type { FileChange, FileVersion } from "../core/change.ts";
import { decodeText } from "../core/text.ts";
import type { CommandResult } from "../executor/run-command.ts";
import type { Stage } from "../workspace/stage/index.ts";
import { textAt } from "./project-files.ts";

const JAVASCRIPT =
  /^(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|(yarn|bun)\.lockb?)$/;
const PYTHON = /(^|\/)(pyproject\.toml|setup\.cfg|[^/]*requirements[^/]*\.txt|requirements\/[^/]+\.txt)$/;
/** Nobody installs what these ask for. */
const SAMPLES = /(^|\/)(_*fixtures?_*|testdata)\//;

/**
 * What the change newly asks for and the check did not run on, as in `left-pad@9.9.9 (1.3.0 is installed)`.
 * Go and cargo resolve their dependencies as they build, so they are never behind.
 */
export async function unmetDependencies(
  files: readonly FileChange[],
  where: {
    /** With the change on it. */
    stage: Pick<Stage, "workspace" | "onDisk">;
    /** In the check's sandbox. */
    run(command: string): Promise<CommandResult>;
  },
): Promise<string[]> {
  const { stage, run } = where;
  const read = (path: string) => textAt(stage.onDisk(path), ".");
  const editsOf = (isManifest: (path: string) => boolean) =>
    files
      .filter(({ path, after }) => after && isManifest(path) && !SAMPLES.test(path))
      .map(({ path, before, after }) => ({ path, before: manifestText(before), after: manifestText(after) }));
  const javascript = editsOf((path) => JAVASCRIPT.test(posix.basename(path)));
  const python = editsOf((path) => PYTHON.test(path));
  const unmet = [
    javascript.length > 0
      ? (await import("./dependencies/javascript.ts")).unmetPackages(javascript, read)
      : [],
    python.length > 0
      ? await (await import("./dependencies/python.ts")).unmetRequirements(python, {
          root: stage.workspace,
          run,
        })
      : [],
  ];
  return [...new Set(unmet.flat())];
}

function manifestText(version: FileVersion | null): string {
  return (version && decodeText(version.bytes)?.text.replaceAll("\r\n", "\n")) ?? "";
}
