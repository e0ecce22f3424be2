import { z } from "zod";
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
  someText,
  text,
  texts,
  unsupported,
  words,
} from "./fields.ts";
import { stringEdit } from "./string-edit.ts";
import { type Dialect, fileTool, ifAny, ifOn, tool } from "./tool.ts";

/** Gemini CLI adds `wait_for_previous` to every tool. It orders calls, and we run them in order anyway. */
function call<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject({ ...shape, wait_for_previous: ignored });
}

const readFile = fileTool(
  ordered(
    "start_line",
    "end_line",
    call({ file_path: path, start_line: optional(line), end_line: optional(line) }),
  ),
  (args) => ({ kind: "read", path: args.file_path, startLine: args.start_line, endLine: args.end_line }),
);

const severalFiles = "asks for several files at once, where a step reads one";
const readManyFiles = fileTool(
  call({
    include: z
      .array(path)
      .min(1, "must not be empty")
      .refine(
        (paths) => paths.length < 2 && !/[*?[{]/.test(paths.join()),
        because("unsupported", severalFiles),
      ),
    exclude: unsupported(severalFiles),
    // These three narrow what a glob finds, so they change nothing for one named file.
    recursive: ignored,
    useDefaultExcludes: ignored,
    file_filtering_options: ignored,
  }),
  (args) => ({ kind: "read", path: args.include.join() }),
);

const writeFile = fileTool(call({ file_path: path, content: text }), (args) => ({
  kind: "write",
  path: args.file_path,
  content: args.content,
  ifExists: "overwrite",
}));

const replace = fileTool(
  call({
    file_path: path,
    old_string: text,
    new_string: text,
    allow_multiple: optional(flag),
    instruction: ignored,
  }),
  (args) => stringEdit(args, args.allow_multiple),
);

const staysOn = optional(flag.refine((isOn) => isOn, because("unsupported", "cannot be turned off here")));
const listDirectory = fileTool(
  call({
    dir_path: path,
    ignore: optional(texts),
    file_filtering_options: optional(
      z.strictObject({ respect_git_ignore: staysOn, respect_gemini_ignore: staysOn }),
    ),
  }),
  (args) => ({ kind: "list", path: args.dir_path, exclude: ifAny(args.ignore) }),
);

const glob = fileTool(
  call({
    pattern: someText,
    dir_path: folder,
    case_sensitive: optional(flag),
    respect_git_ignore: optional(flag),
    respect_gemini_ignore: optional(flag),
  }),
  (args) => ({
    kind: "find",
    path: args.dir_path ?? ".",
    pattern: args.pattern,
    // Here `*.ts` means this folder alone, as it does in a shell.
    maxDepth: /\/|\*\*/.test(args.pattern) ? undefined : 1,
    type: "file",
    ignoreCase: ifOn(!args.case_sensitive),
    includeIgnored: ifOn(args.respect_git_ignore === false || args.respect_gemini_ignore === false),
  }),
);

const grepSearch = fileTool(
  call({
    pattern: someText,
    dir_path: folder,
    include_pattern: optional(text),
    exclude_pattern: unsupported("asks to filter matches by a second expression"),
    names_only: optional(flag),
    case_sensitive: optional(flag),
    fixed_strings: optional(flag),
    no_ignore: optional(flag),
    context: optional(integer(0)),
    before: optional(integer(0)),
    after: optional(integer(0)),
    max_matches_per_file: optional(integer(1)),
    total_max_matches: optional(integer(1)),
  }),
  (args) => ({
    kind: "search",
    path: args.dir_path ?? ".",
    query: args.pattern,
    regex: !args.fixed_strings,
    ignoreCase: ifOn(!args.case_sensitive),
    include: args.include_pattern ? [args.include_pattern] : undefined,
    includeIgnored: ifOn(args.no_ignore),
    output: args.names_only ? "files" : undefined,
    before: args.before ?? args.context,
    after: args.after ?? args.context,
    maxMatches: args.total_max_matches,
    maxMatchesPerFile: args.max_matches_per_file,
  }),
);

const runShellCommand = tool(
  call({
    command: words,
    dir_path: folder,
    description: ignored,
    is_background: background,
    additional_permissions: noSandbox,
  }),
  (args) => ({ kind: "command", command: args.command, cwd: args.dir_path }),
);

const googleWebSearch = tool(call({ query: words }), ({ query }) => ({
  kind: "web",
  queries: [query],
  urls: [],
}));

// The prompt holds the addresses, among words that say what to look for in them.
const webFetch = tool(call({ prompt: words }), ({ prompt }) => ({
  kind: "web",
  queries: [prompt],
  urls: prompt.match(/https?:\/\/[^\s<>"]*[^\s<>".,;:!?)]/g) ?? [],
}));

export const geminiCli: Dialect = {
  effects: { edits: ["write_file", "replace"], commands: ["run_shell_command"], pathFields: ["file_path"] },
  tools: {
    read_file: readFile,
    read_many_files: readManyFiles,
    write_file: writeFile,
    replace,
    list_directory: listDirectory,
    glob,
    grep_search: grepSearch,
    run_shell_command: runShellCommand,
    google_web_search: googleWebSearch,
    web_fetch: webFetch,
  },
};
