import { z } from "zod";
import { ignored } from "../fields.ts";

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
