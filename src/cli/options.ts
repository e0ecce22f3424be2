import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, Option } from "commander";
import type { z } from "zod";
import { GravlockError } from "../core/errors.ts";
import { describeIssues } from "../core/wording.ts";

export const jsonOption = () => new Option("--json", "Print one JSON document");
export const backendOption = () =>
  new Option("--backend <names>", "agy, gemini, api or agent; a comma list is a fallback order");
export const rootOption = () =>
  new Option("--root <dir>", "A folder that may be reached; can be repeated").argParser(collect);
export const workspaceOption = () =>
  new Option("--workspace <dir>", "The project folder (default: the current one)");

/** Checks what commander collected against a schema, and names each option at fault. */
export function parseOptions<T>(schema: z.ZodType<T>, values: object): T {
  const parsed = schema.safeParse(values);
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

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function kebab(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}
