import { z } from "zod";
import type { WriteAction } from "../../core/actions.ts";
import { because, flag, integer, optional, path, someText, text, texts, unsupported } from "../fields.ts";
import { fileTool, ifAny, ifOn } from "../tool.ts";
import { labelled } from "./labels.ts";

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
