import { z } from "zod";
import type { Replacement, WriteAction } from "../core/actions.ts";
import {
  background,
  because,
  flag,
  folder,
  ignored,
  integer,
  line,
  noSandbox,
  optional,
  ordered,
  path,
  seconds,
  someText,
  text,
  texts,
  unsupported,
  words,
} from "./fields.ts";
import { fileTool, ifAny, ifOn, type Meaning, spelled, tool } from "./tool.ts";

// The tools of Google's agent harness, which agy and the managed agents share.

/** A tool's arguments, beside the two labels that the harness puts on nearly every call. */
export function labelled<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject({ ...shape, toolAction: ignored, toolSummary: ignored });
}

/** What the harness adds to an edit for its own display. */
export const editNotes = {
  Description: ignored,
  Instruction: ignored,
  CodeMarkdownLanguage: ignored,
  TargetLintErrorIds: ignored,
  IsArtifact: ignored,
  ArtifactMetadata: ignored,
};

type WriteMode = { Overwrite?: boolean; Append?: boolean };

/** Refuses a write that is to overwrite and to append. */
export function oneWriteMode<Schema extends z.ZodType<WriteMode>>(args: Schema): Schema {
  const fault = { ...because("range", "cannot go with Overwrite"), path: ["Append"], when: () => true };
  return args.refine(({ Overwrite, Append }) => !(Overwrite === true && Append === true), fault);
}

export function ifExistsOf({ Overwrite, Append }: WriteMode): WriteAction["ifExists"] {
  if (Append) return "append";
  return Overwrite ? "overwrite" : "refuse";
}

export const listDir = fileTool(labelled({ DirectoryPath: path.describe("The folder.") }), (args) => ({
  kind: "list",
  path: args.DirectoryPath,
}));

export const findByName = fileTool(
  labelled({
    SearchDirectory: path.describe("The folder to look under."),
    Pattern: text.describe("A glob for the name, such as *.test.ts."),
    MaxDepth: optional(integer(1)).describe("How many levels to go down."),
    Type: optional(z.enum(["file", "directory", "any"])),
    Extensions: optional(texts),
    Excludes: optional(texts),
    FullPath: unsupported("asks to match absolute paths"),
  }),
  (args) => ({
    kind: "find",
    path: args.SearchDirectory,
    pattern: args.Pattern || "*",
    maxDepth: args.MaxDepth,
    type: args.Type === "any" ? undefined : args.Type,
    extensions: ifAny(args.Extensions),
    exclude: ifAny(args.Excludes),
  }),
);

export const grepSearch = fileTool(
  labelled({
    SearchPath: path.describe("A file or folder."),
    Query: someText.describe("The text to find."),
    IsRegex: optional(flag).describe("Read Query as a regular expression."),
    CaseInsensitive: optional(flag).describe("Ignore case."),
    Includes: optional(texts).describe("Globs of the files to search."),
    MatchPerLine: optional(flag),
  }),
  (args) => ({
    kind: "search",
    path: args.SearchPath,
    query: args.Query,
    regex: args.IsRegex ?? false,
    ignoreCase: ifOn(args.CaseInsensitive),
    include: ifAny(args.Includes),
    output: args.MatchPerLine === false ? "files" : undefined,
  }),
);

const chunk = z.strictObject({
  StartLine: optional(line).describe("First line of the range to look in."),
  EndLine: optional(line).describe("Last line of that range."),
  TargetContent: someText.describe("The exact text to replace, whitespace included."),
  ReplacementContent: text.describe("The text to put in its place."),
  AllowMultiple: optional(flag).describe("Replace every occurrence in the range."),
});

export const replaceFileContent = fileTool(
  ordered(
    "StartLine",
    "EndLine",
    labelled({ TargetFile: path.describe("The file."), ...chunk.shape, ...editNotes }),
  ),
  (args) => ({ kind: "replace", path: args.TargetFile, ...replacementOf(args) }),
);

export const multiReplaceFileContent = fileTool(
  labelled({
    TargetFile: path.describe("The file."),
    ReplacementChunks: z
      .array(ordered("StartLine", "EndLine", chunk))
      .min(1, "must not be empty")
      .describe("The edits. Line numbers are those before any of them."),
    ...editNotes,
  }),
  (args) => ({
    kind: "multi-replace",
    path: args.TargetFile,
    edits: args.ReplacementChunks.map(replacementOf),
  }),
);

function replacementOf(args: z.infer<typeof chunk>): Replacement {
  return {
    startLine: args.StartLine,
    endLine: args.EndLine,
    expected: args.TargetContent,
    replacement: args.ReplacementContent,
    all: ifOn(args.AllowMultiple),
  };
}

const SHELLS = ["bash", "sh", "shell"];
const PYTHONS = ["python", "python3"];

const shellOptions = {
  language: optional(
    text
      .toLowerCase()
      .refine(
        (language) => [...SHELLS, ...PYTHONS].includes(language),
        because("unsupported", "is neither shell nor Python"),
      ),
  ),
  Cwd: folder,
  timeout_seconds: optional(seconds).describe("Stop the command after this long."),
  timeout_ms: optional(integer(1)),
  timeout: unsupported("has no stated unit, unlike timeout_seconds"),
  // How long the harness waits before it lets the model carry on. We always wait for the end.
  WaitMsBeforeAsync: ignored,
  IsDaemon: background,
  RunPersistent: background,
  RequestedTerminalID: unsupported("asks for a terminal that outlives the call"),
  BypassSandbox: noSandbox,
};
const folderAliases = { cwd: "Cwd", working_dir: "Cwd" };

export const codeExecution = spelled(
  tool(labelled({ command: words.describe("The command line."), ...shellOptions }), (args) =>
    commandOf(args.command, args),
  ),
  { code: "command", cmd: "command", CommandLine: "command", ...folderAliases },
);

export const runCommand = spelled(
  tool(labelled({ CommandLine: words, ...shellOptions }), (args) => commandOf(args.CommandLine, args)),
  { code: "CommandLine", cmd: "CommandLine", command: "CommandLine", ...folderAliases },
);

function commandOf(code: string, args: z.infer<z.ZodObject<typeof shellOptions>>): Meaning {
  const isPython = PYTHONS.includes(args.language ?? "");
  const limits = [args.timeout_ms, args.timeout_seconds && Math.ceil(args.timeout_seconds * 1000)];
  const given = limits.filter((limit) => limit !== undefined);
  return {
    kind: "command",
    command: isPython ? `python3 -c '${code.replaceAll("'", "'\\''")}'` : code,
    cwd: args.Cwd,
    timeoutMs: given.length > 0 ? Math.min(...given) : undefined,
  };
}

const someTexts = z.array(words).min(1, "must not be empty");

export const googleSearch = tool(labelled({ queries: someTexts }), ({ queries }) => ({
  kind: "web",
  queries,
  urls: [],
}));

export const urlContext = tool(labelled({ urls: someTexts }), ({ urls }) => ({
  kind: "web",
  queries: [],
  urls,
}));

export const searchWeb = tool(labelled({ query: words, domain: optional(text) }), ({ query, domain }) => ({
  kind: "web",
  queries: [domain ? `${query} site:${domain}` : query],
  urls: [],
}));

export const readUrlContent = spelled(
  tool(labelled({ Url: words }), ({ Url }) => ({ kind: "web", queries: [], urls: [Url] })),
  { URL: "Url" },
);
