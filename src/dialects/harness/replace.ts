import { z } from "zod";
import type { Replacement } from "../../core/actions.ts";
import { flag, line, optional, ordered, path, someText, text } from "../fields.ts";
import { fileTool, ifOn } from "../tool.ts";
import { editNotes, labelled } from "./labels.ts";

const file = path.describe("The file.");

const chunk = z.strictObject({
  StartLine: optional(line).describe("First line of the range to look in."),
  EndLine: optional(line).describe("Last line of that range."),
  TargetContent: someText.describe("The exact text to replace, whitespace included."),
  ReplacementContent: text.describe("The text to put in its place."),
  AllowMultiple: optional(flag).describe("Replace every occurrence in the range."),
});

export const replaceFileContent = fileTool(
  ordered("StartLine", "EndLine", labelled({ TargetFile: file, ...chunk.shape, ...editNotes })),
  (args) => ({ kind: "replace", path: args.TargetFile, ...replacementOf(args) }),
);

export const multiReplaceFileContent = fileTool(
  labelled({
    TargetFile: file,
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
