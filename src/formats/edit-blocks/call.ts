import type { DialectName, ReplaceAction, ToolCall, WriteAction } from "../../core/actions.ts";

export const EDIT_DIALECT: DialectName = "antigravity-2026-09";

/** An edit from a reply's text, spelled as the tool call that the gate takes. */
export function callFor(action: ReplaceAction | WriteAction): ToolCall {
  if (action.kind === "write")
    return {
      name: "write_to_file",
      args: {
        TargetFile: action.path,
        CodeContent: action.content,
        Overwrite: action.ifExists === "overwrite",
      },
    };
  const { path, startLine, endLine, expected, replacement } = action;
  const window = startLine === undefined ? {} : { StartLine: startLine, EndLine: endLine };
  return {
    name: "replace_file_content",
    args: { TargetFile: path, ...window, TargetContent: expected, ReplacementContent: replacement },
  };
}
