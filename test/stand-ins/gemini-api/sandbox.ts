import type { Json } from "./service.ts";

/** These come with an environment, whatever `tools` says. */
export const FILE_TOOLS = [
  "write_to_file",
  "replace_file_content",
  "view_file",
  "list_dir",
  "find_by_name",
  "grep_search",
];
/** These have steps of their own, and are the default for `tools`. */
export const HOSTED_TOOLS = ["code_execution", "google_search", "url_context"];
export const BUILT_INS = [
  ...FILE_TOOLS,
  ...HOSTED_TOOLS,
  "read_file",
  "write_file",
  "list_files",
  "delete_file",
];

/** Plays a built-in tool on a sandbox's files. Nothing is really executed. */
export function runBuiltIn(files: Map<string, string>, name: string, args: Json) {
  const path = args.TargetFile ?? args.AbsolutePath ?? args.path;
  if (name === "write_to_file" || name === "write_file") {
    files.set(path, args.CodeContent ?? args.content);
    return { result: `Created ${path}`, is_error: false };
  }
  if (!["view_file", "read_file", "replace_file_content"].includes(name))
    return { result: "Done", is_error: false };
  const content = files.get(path);
  if (content === undefined) return { result: `${path} does not exist`, is_error: true };
  if (name !== "replace_file_content") return { result: content, is_error: false };
  files.set(path, content.split(args.TargetContent).join(args.ReplacementContent));
  return { result: `Edited ${path}`, is_error: false };
}
