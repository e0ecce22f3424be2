import type { EditAction } from "../core/actions.ts";
import { ifOn } from "./tool.ts";

/** The edit that Gemini CLI and Claude Code share. In both, an empty `old_string` creates the file. */
export function stringEdit(
  args: { file_path: string; old_string: string; new_string: string },
  all: boolean | undefined,
): EditAction {
  const { file_path: path, old_string: expected, new_string: replacement } = args;
  if (expected === "") return { kind: "write", path, content: replacement, ifExists: "refuse" };
  return { kind: "replace", path, expected, replacement, all: ifOn(all) };
}
