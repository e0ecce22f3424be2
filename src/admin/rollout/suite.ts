import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { readJsonFile } from "../../core/json-file.ts";
import { foldersTo } from "../../workspace/relative-path.ts";

const MAX_TASKS = 50;
const relativePath = z
  .string()
  .refine(
    (path) => path.split("/").every((name) => /^(?!\.\.?$)[^\\:\0]+$/.test(name)),
    "must be a relative path with no . or ..",
  );
const filesSchema = z.record(relativePath, z.string()).refine((files) => {
  const paths = Object.keys(files);
  const folders = new Set(paths.flatMap(foldersTo));
  return !paths.some((path) => folders.has(path));
}, "must not use a path as both a file and a folder");

const taskSchema = z.strictObject({
  name: z.string().regex(/^[a-z0-9][a-z0-9-]{0,60}$/, "must be lower-case letters, digits and dashes"),
  task: z.string().min(1),
  verify: z.string().min(1),
  files: filesSchema,
  /** For a task that is meant to alter tests or their data, and so cannot be `verified`. */
  altersTests: z.boolean().optional(),
  /** Skipped on a runtime that may run no commands. */
  needsCommands: z.boolean().optional(),
});

const suiteSchema = z.strictObject({
  tasks: z
    .array(taskSchema)
    .min(1)
    .max(MAX_TASKS)
    .refine(
      (tasks) => new Set(tasks.map(({ name }) => name)).size === tasks.length,
      "must have different names",
    ),
});

export type SuiteTask = z.infer<typeof taskSchema>;

export function readSuite(path: string): SuiteTask[] {
  const suite = readJsonFile(path, suiteSchema, "invalid_input");
  if (suite) return suite.tasks;
  throw new GravlockError(
    "not_found",
    `There is no suite at ${path}.`,
    "Name a JSON file, or none for the built-in suite.",
  );
}
