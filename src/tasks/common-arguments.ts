import { z } from "zod";
import { GravlockError } from "../core/errors.ts";
import { argument } from "./task.ts";

export const GATE_MODES = ["shadow", "stage", "live"] as const;

/** A refinement, so that no pattern takes up room in the tool list. */
export const words = z.string().refine((text) => /\S/.test(text), "must not be blank");

/** Assistants often send "" for an optional argument that they have no use for. */
export const optionalText = z
  .string()
  .transform((text) => text.trim() || undefined)
  .optional();

export const model = argument(optionalText, "A model name, or pro or flash", {
  brief: "A name, pro or flash",
  placeholder: "name",
});

const MAX_MODELS = 8;

export const models = argument(
  optionalText
    .transform((text) => text?.split(",").map((name) => name.trim()))
    .refine((names) => !names?.includes(""), "must be names with commas between")
    .refine((names = []) => new Set(names).size === names.length, "must name each model once")
    .refine((names = []) => names.length <= MAX_MODELS, `must name at most ${MAX_MODELS} models`),
  "Ask each of these models, such as pro,flash",
  { brief: "Several, such as pro,flash", placeholder: "a,b" },
);

export const maxCost = argument(
  z
    .number()
    .refine((amount) => amount > 0, "must be more than 0")
    .optional(),
  "The most to spend, in US dollars; over MCP, no more than the user's config grants",
  { brief: "USD", placeholder: "usd" },
);

export const workspace = argument(optionalText, "The project folder (default: the current one)", {
  brief: "Project folder",
  placeholder: "dir",
});

export const files = argument(
  z.array(words).optional(),
  "Files, folders or globs to attach; each must exist",
  {
    brief: "Files, folders or globs to attach",
    placeholder: "path",
  },
);

/** How a change is to be verified. */
export const checkArguments = {
  verify: argument(optionalText, "The check, such as npm test; by default the project's usual one", {
    brief: "Test command; default: the project's own",
    placeholder: "command",
  }),
  noVerify: argument(z.boolean().optional(), "Run no check"),
  expect: argument(z.enum(["fix"]).optional(), "Fail unless a test goes from failing to passing", {
    brief: "A failing test must now pass",
    placeholder: "what",
  }),
  junit: argument(optionalText, "The JUnit XML file that the check writes", {
    brief: "XML file the check writes",
    placeholder: "file",
  }),
  install: argument(
    z.boolean().optional(),
    "Install the dependencies that the change asks for, for the check alone",
    {
      only: "command",
    },
  ),
};

/** Which stored change, and the folder to write in. */
export const changeArguments = {
  id: argument(z.string().trim(), "The run's id, a unique start of it, or last", {
    brief: "A change's id, or last",
    placeholder: "run",
  }),
  workspace: argument(z.string().optional(), "Use this folder in place of the change's own", {
    only: "command",
    placeholder: "dir",
  }),
};

/** Refuses more than one of the arguments that each choose `what`. */
export function requireOneOf<Arguments>(args: Arguments, names: (keyof Arguments & string)[], what: string) {
  const given = names.filter((name) => args[name]);
  if (given.length > 1)
    throw new GravlockError("invalid_usage", `${given.join(" and ")} each choose ${what}.`, "Give one.");
}
