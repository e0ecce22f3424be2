import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { z } from "zod";
import { GravlockError } from "../core/errors.ts";
import { describeIssues } from "../core/wording.ts";

export const jsonOption = () => new Option("--json", "Print one JSON document");
export const backendOption = () =>
  new Option("--backend <names>", "agy, gemini, api or agent; a comma list is a fallback order");
export const rootOption = () =>
  new Option("--root <dir>", "A folder that may be reached; can be repeated").argParser(collect);
export const workspaceOption = () =>
  new Option("--workspace <dir>", "The project folder (default: the current one)");
export const landingOption = () =>
  new Option("--workspace <dir>", "Use this folder in place of the change's own");

export const GATE_MODES = ["shadow", "stage", "live"] as const;

const PLACEHOLDERS: Partial<Record<string, string>> = {
  model: "name",
  session: "id",
  base: "ref",
  verify: "command",
  expect: "what",
  junit: "file",
  approvalMode: "mode",
  methodology: "name",
  failOn: "severity",
};

const fieldSchema = z.object({
  type: z.string(),
  description: z.string().optional(),
  default: z.unknown().optional(),
  enum: z.array(z.string()).optional(),
});

/** Gives a command one option for each of a task's arguments, except the `positional` ones. */
export function addTaskOptions(command: Command, schema: z.ZodObject, ...positional: string[]): Command {
  for (const [name, field] of Object.entries(z.toJSONSchema(schema, { io: "input" }).properties ?? {})) {
    if (name === "workspace") command.addOption(workspaceOption());
    else if (!positional.includes(name)) command.addOption(optionFor(name, fieldSchema.parse(field)));
  }
  if ("model" in schema.shape) command.addOption(backendOption());
  return command.addOption(rootOption()).addOption(jsonOption());
}

/** Checks what commander collected against a schema, and names each option at fault. */
export function parseOptions<T>(schema: z.ZodType<T>, values: object): T {
  // Commander makes `--no-verify` a value of `--verify`, and a task has an argument for each.
  const isUnchecked = "verify" in values && values.verify === false;
  const parsed = schema.safeParse(isUnchecked ? { ...values, verify: undefined, noVerify: true } : values);
  if (parsed.success) return parsed.data;
  const faults = describeIssues(parsed.error, ({ path }) => kebab(String(path[0])));
  throw new GravlockError("invalid_usage", `${faults}.`, "See --help.");
}

/** `--verify "$UNSET"` would otherwise check nothing, and `--base "$UNSET"` review nothing, and both would pass. */
export function refuseBlankOptions(command: Command): void {
  const isBlank = (value: unknown) => typeof value === "string" && value.trim() === "";
  const blank = command.options.find((option) =>
    [command.getOptionValue(option.attributeName())].flat().some(isBlank),
  );
  if (blank)
    throw new GravlockError(
      "invalid_usage",
      `${blank.long} must not be blank.`,
      "Give it a value, or leave it out.",
    );
}

/** A shell turns `--files src/*.js` into one file for the option, and the rest into words of the prompt. */
export function refuseStrayFiles(command: Command, cwd: string): void {
  if (command.getOptionValue("files") === undefined) return;
  // A bare word such as "test" is often a folder's name by chance.
  const stray = command.args.find((word) => {
    const path = resolve(cwd, word);
    return existsSync(path) && ((/.[\\/]/.test(word) && !/\s/.test(word)) || statSync(path).isFile());
  });
  if (stray === undefined) return;
  const reason = `--files takes one path, so ${stray} would be a word of the prompt.`;
  throw new GravlockError(
    "invalid_usage",
    reason,
    "Quote the glob, repeat --files, or quote the whole prompt.",
  );
}

function optionFor(name: string, field: z.infer<typeof fieldSchema>): Option {
  const flag = kebab(name);
  const { description } = field;
  if (field.type === "boolean") {
    if (field.default !== true) return new Option(`--${flag}`, description);
    return new Option(`--no-${flag}`, `Do not ${description?.toLowerCase()}`);
  }
  if (field.type === "array")
    return new Option(`--${flag} <path>`, `${description}; can be repeated`).argParser(collect);
  if (field.type === "integer")
    return new Option(`--${flag} <n>`, description).argParser(Number).default(field.default);
  const option = new Option(`--${flag} <${PLACEHOLDERS[name] ?? "text"}>`, description).default(
    field.default,
  );
  return field.enum ? option.choices(field.enum) : option;
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function kebab(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}
