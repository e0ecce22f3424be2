import { z } from "zod";
import { APPROVAL_MODES } from "../core/runtime.ts";

// Each task's arguments, defined once: the MCP tools' schemas and the CLI's options both come from here.
// Every assistant's context carries these descriptions, so they are kept short.

const words = z.string().regex(/\S/, "must not be blank").meta({ pattern: undefined, minLength: 1 });
/** Assistants often send "" for an optional argument that they have no use for. */
const optional = (description: string) =>
  z
    .string()
    .describe(description)
    .transform((text) => text.trim() || undefined)
    .optional();

const model = optional("A model name, or pro or flash");
const session = optional("Continue the conversation with this id");
const workspace = optional("The project folder, inside the roots");
const files = z.array(words).optional().describe("Files, folders or globs to attach; each must exist");

export const askArguments = z.object({
  prompt: words.describe("The question. Attach with @file, @dir, @src/**/*.ts or @file:10-40"),
  model,
  sandbox: z.boolean().default(false).describe("Let the model run code on a disposable copy"),
  changeMode: z.boolean().default(false).describe("Get checked edits, stored as a change"),
  files,
  session,
  workspace,
});

const METHODOLOGIES = ["divergent", "convergent", "scamper", "design-thinking", "lateral", "auto"] as const;

export const brainstormArguments = z.object({
  prompt: words.describe("The challenge; @file references work"),
  model,
  methodology: z.enum(METHODOLOGIES).default("auto").describe("The way of thinking"),
  domain: optional("The field, such as databases"),
  constraints: optional("What every idea must respect"),
  existingContext: optional("Background, and what was tried"),
  ideaCount: z.int().positive().default(12).describe("How many ideas"),
  includeAnalysis: z.boolean().default(true).describe("Score each idea"),
  workspace,
});

export const reviewArguments = z.object({
  base: optional("Review everything since the merge base with this git ref"),
  staged: z.boolean().default(false).describe("Review the staged changes only"),
  paths: z.array(words).optional().describe("Only these files or folders"),
  focus: optional("What to look at most closely"),
  model,
  workspace,
});

const checkArguments = z.object({
  verify: optional("The check, such as npm test; by default the project's usual one"),
  noVerify: z.boolean().optional().describe("Run no check"),
  expect: z.enum(["fix"]).optional().describe("Fail unless a test goes from failing to passing"),
  junit: optional("The JUnit XML file that the check writes"),
});

export const verifyArguments = z.object({
  base: optional("Everything since the merge base with this git ref"),
  staged: z.boolean().default(false).describe("The staged changes only"),
  ...checkArguments.shape,
  workspace,
});

export const delegateArguments = z.object({
  task: words.describe("What to do; @file references work"),
  ...checkArguments.shape,
  attempts: z.int().min(1).max(10).default(2).describe("Tries in all, while the check fails"),
  approvalMode: z
    .enum(APPROVAL_MODES)
    .optional()
    .describe("How much the agent may do; over MCP, no more than the user's config grants"),
  files,
  model,
  workspace,
});

export type BrainstormArguments = z.infer<typeof brainstormArguments>;
export type ReviewArguments = z.infer<typeof reviewArguments>;
export type VerifyArguments = z.infer<typeof verifyArguments>;
export type DelegateArguments = z.infer<typeof delegateArguments>;
