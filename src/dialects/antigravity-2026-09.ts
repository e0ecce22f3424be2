import type { DialectName, ReplaceAction, ToolCall, WriteAction } from "../core/actions.ts";
import { flag, ignored, integer, line, optional, ordered, path, text } from "./fields.ts";
import {
  codeExecution,
  editNotes,
  findByName,
  googleSearch,
  grepSearch,
  ifExistsOf,
  labelled,
  listDir,
  multiReplaceFileContent,
  oneWriteMode,
  readUrlContent,
  replaceFileContent,
  runCommand,
  searchWeb,
  urlContext,
} from "./harness.ts";
import { type Dialect, fileTool, spelled } from "./tool.ts";

// Google's own worker takes these spellings and the tools' second names. It also takes `read_file`, `write_file`
// and `content`, which stay out: they are the older vocabulary, where every write replaces the whole file.
const TARGET = { path: "TargetFile", file_path: "TargetFile" };
const LINES = { start_line: "StartLine", end_line: "EndLine" };

const file = path.describe("The file.");

const viewFile = fileTool(
  ordered(
    "StartLine",
    "EndLine",
    labelled({
      AbsolutePath: file,
      StartLine: optional(line).describe("First line, counted from 1."),
      EndLine: optional(line).describe("Last line."),
      ContentOffset: optional(integer(0)).describe("The byte at which to go on with a view that was cut."),
      IsSkillFile: ignored,
    }),
  ),
  (args) => ({
    kind: "read",
    path: args.AbsolutePath,
    startLine: args.StartLine,
    endLine: args.EndLine,
    byteOffset: args.ContentOffset,
  }),
);

const writeToFile = fileTool(
  oneWriteMode(
    labelled({
      TargetFile: file,
      CodeContent: text.describe("Its whole content."),
      Overwrite: optional(flag).describe("Replace the file if it exists."),
      Append: optional(flag),
      ...editNotes,
    }),
  ),
  (args) => ({ kind: "write", path: args.TargetFile, content: args.CodeContent, ifExists: ifExistsOf(args) }),
);

// Google names this tool and not its argument, so it takes the ones that its neighbours use.
const deleteFile = spelled(
  fileTool(labelled({ TargetFile: file, ...editNotes }), (args) => ({
    kind: "delete",
    path: args.TargetFile,
  })),
  { AbsolutePath: "TargetFile", ...TARGET },
);

const replace = spelled(replaceFileContent, {
  ...TARGET,
  ...LINES,
  old_string: "TargetContent",
  new_string: "ReplacementContent",
  allow_multiple: "AllowMultiple",
});
const list = spelled(listDir, { path: "DirectoryPath", dir_path: "DirectoryPath" });
const find = spelled(findByName, { path: "SearchDirectory" });

/** The managed agent since September 2026, and the Antigravity IDE: edits name their lines and their text. */
export const antigravity202609: Dialect = {
  effects: {
    edits: [
      "write_to_file",
      "replace_file_content",
      "edit_file",
      "multi_replace_file_content",
      "delete_file",
    ],
    commands: ["code_execution", "execute_bash", "run_command", "run_shell_command", "bash", "shell"],
    pathFields: ["TargetFile", "AbsolutePath", "path", "file_path"],
  },
  tools: {
    view_file: spelled(viewFile, { path: "AbsolutePath", file_path: "AbsolutePath", ...LINES }),
    list_dir: list,
    read_dir: list,
    list_directory: list,
    find_by_name: find,
    find_file: find,
    grep_search: spelled(grepSearch, { path: "SearchPath", query: "Query" }),
    write_to_file: spelled(writeToFile, TARGET),
    replace_file_content: replace,
    edit_file: replace,
    multi_replace_file_content: multiReplaceFileContent,
    delete_file: deleteFile,
    code_execution: codeExecution,
    execute_bash: codeExecution,
    run_command: runCommand,
    run_shell_command: codeExecution,
    bash: codeExecution,
    shell: codeExecution,
    google_search: googleSearch,
    search_web: searchWeb,
    read_url_content: readUrlContent,
    url_context: urlContext,
  },
  offered: [
    { name: "list_dir", from: "look", description: "Lists what a folder holds." },
    { name: "find_by_name", from: "look", description: "Finds files and folders by name." },
    { name: "grep_search", from: "look", description: "Finds the lines that hold some text." },
    { name: "view_file", from: "look", description: "Reads a text file, or some of its lines." },
    { name: "write_to_file", from: "edit", description: "Creates a file, and any folders above it." },
    {
      name: "replace_file_content",
      from: "edit",
      description: "Replaces text that occurs exactly once in a range of lines. The rest stays as it is.",
    },
    {
      name: "multi_replace_file_content",
      from: "edit",
      description: "Makes several replacements in one file, all or none.",
    },
    { name: "delete_file", from: "edit", description: "Deletes a file." },
    {
      name: "code_execution",
      from: "all",
      description: "Runs a shell command in the workspace, to its end.",
    },
  ],
};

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
