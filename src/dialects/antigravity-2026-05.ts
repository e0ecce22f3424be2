import { integer, optional, path, text } from "./fields.ts";
import { codeExecution, googleSearch, labelled, urlContext } from "./harness.ts";
import { type Dialect, fileTool } from "./tool.ts";

const readFile = fileTool(
  labelled({
    path: path.describe("The file."),
    offset: optional(integer(0)).describe("The first byte, counted from 0."),
    limit: optional(integer(1)).describe("How many bytes to read."),
  }),
  (args) => ({ kind: "read", path: args.path, byteOffset: args.offset, byteLimit: args.limit }),
);

const writeFile = fileTool(
  labelled({ path: path.describe("The file."), content: text.describe("Its whole content.") }),
  (args) => ({ kind: "write", path: args.path, content: args.content, ifExists: "overwrite" }),
);

const listFiles = fileTool(labelled({ path: path.describe("The folder.") }), (args) => ({
  kind: "list",
  path: args.path,
}));

/** The first managed agent: it rewrites whole files, and reads by bytes. */
export const antigravity202605: Dialect = {
  effects: { edits: ["write_file"], commands: ["code_execution"], pathFields: ["path"] },
  tools: {
    read_file: readFile,
    write_file: writeFile,
    list_files: listFiles,
    code_execution: codeExecution,
    google_search: googleSearch,
    url_context: urlContext,
  },
  offered: [
    { name: "list_files", from: "look", description: "Lists what a folder holds." },
    { name: "read_file", from: "look", description: "Reads a text file, or some of its bytes." },
    { name: "write_file", from: "edit", description: "Creates a file, or replaces all that it holds." },
    {
      name: "code_execution",
      from: "all",
      description: "Runs a shell command in the workspace, to its end.",
    },
  ],
};
