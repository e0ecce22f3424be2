import { z } from "zod";
import type { ContextRequest } from "../context/gather.ts";
import type { GravlockError } from "../core/errors.ts";
import type { Formatted } from "../present/ci/index.ts";
import type { Document } from "../present/pages.ts";
import type { Requester } from "../runs/person.ts";
import type { Ending, Run } from "../runs/run.ts";
import type { Services } from "../runs/services.ts";

/**
 * All that the CLI, the MCP server and the reference pages know of a task. Every start loads every definition,
 * so a definition imports its work only inside `run`.
 */
export interface Task<Arguments extends z.ZodObject = z.ZodObject> {
  /** The name of its command, and the kind of its runs. */
  name: string;
  /** In camel case, as a tool takes them. A command takes each as an option, in kebab case. */
  arguments: Arguments;
  command: {
    description: string;
    /** The argument that is typed with no flag. */
    positional?: Extract<keyof z.input<Arguments>, string>;
    /** Whether piped input is attached to that argument, or takes its place when it is left out. */
    piped?: boolean;
    /** The option with which that argument may be left out, and nothing piped in. */
    optionalWith?: Extract<keyof z.input<Arguments>, string>;
    /** The settings that a flag can override. */
    settings?: readonly ("backend" | "root")[];
    /** Whether it is made to run in CI, where its text is read by a runner that obeys commands. */
    runsInCi?: boolean;
    /** Fields that its --json document has even when it fails outright. */
    ifFailed?(error: GravlockError): Promise<object>;
  };
  /** Left out for a task that no model may call. */
  tool?: {
    /** Where it is not the task's. */
    name?: string;
    description: string;
    annotations: { readOnlyHint: boolean; destructiveHint?: boolean; openWorldHint: boolean };
    /** Whether it also gives the later pages of a reply, as `fetch-chunk` does. */
    fetchesPages?: boolean;
  };
  run<FaceReply>(args: z.output<Arguments>, face: Face<FaceReply>): Promise<FaceReply>;
}

/** The CLI or the MCP server, as a task sees it. A task ends with one call of `record` or `show`. */
export interface Face<FaceReply = unknown> {
  by: Requester;
  services: Services;
  signal: AbortSignal;
  /** The only folders that a calling model may reach. A person has no such bounds. */
  roots?: readonly string[];
  /** What was piped in beside the positional argument. */
  pasted?: ContextRequest["pasted"];
  /** For a file named `-`. The server has none to give. */
  stdin?: AsyncIterable<Uint8Array>;
  /** Where a command's text goes. Unset under --json, and for a tool. */
  stdout?: "terminal" | "pipe";
  /** The folder to work in, given the `workspace` argument. Throws if it is out of reach. */
  workspace(asked: string | undefined): string | undefined;
  /** Does the work as a recorded run, with progress and cancellation. */
  record<Result extends object>(work: RecordedWork<Result>): Promise<FaceReply>;
  /** Hands back a result that needed no run of its own. `result` is the --json document. */
  show(result: { notices: readonly string[] }, document: Document): Promise<FaceReply>;
}

export interface RecordedWork<Result> {
  /** The kind of run, where it is not the task's name. */
  kind?: string;
  workspace: string | undefined;
  /** What the user asked, for the record. */
  prompt?: string;
  /** The earlier run that it continues. */
  from?: string;
  /** The `maxCost` argument, of a task that calls a model. */
  maxCost?: number;
  /** Whether the model's text is the result, and so worth showing as it comes. */
  streams?: boolean;
  work(run: Run): Promise<Result>;
  present(result: Result): Document;
  /** Takes the place of that text, and of a failure's. How the task ends is still for `present` to say. */
  format?(ending: Ending<Result>): Formatted;
}

const usageSchema = z.object({
  /** The one face that offers it. On the other it has its default. */
  only: z.enum(["command", "tool"]).optional(),
  /** Its description in the tool list, which every assistant's context carries. Empty if the name says it all. */
  brief: z.string().optional(),
  /** What --help calls its value: `ref` in `--base <ref>`. */
  placeholder: z.string().optional(),
  /** The letter of its short flag. */
  short: z.string().optional(),
});

const fieldSchema = usageSchema
  .extend({
    type: z.union([z.string(), z.array(z.string())]).optional(),
    description: z.string().optional(),
    enum: z.array(z.string()).optional(),
  })
  .catchall(z.json());

/** An argument as JSON Schema, with its name and usage. */
export type OfferedArgument = ReturnType<typeof argumentsFor>[number];

/** Types `run` by the task's arguments. */
export function defineTask<Arguments extends z.ZodObject>(task: Task<Arguments>): Task {
  return task;
}

/** Describes an argument, and says how the faces offer it. */
export function argument<Schema extends z.ZodType>(
  schema: Schema,
  description: string,
  usage?: z.infer<typeof usageSchema>,
): Schema {
  return schema.meta({ description, ...usage });
}

/** The arguments that one face offers, in order. */
export function argumentsFor(face: "command" | "tool", schema: z.ZodObject) {
  const { properties = {}, required = [] } = z.toJSONSchema(schema, { io: "input" });
  return Object.entries(properties).flatMap(([name, field]) => {
    const { only = face, brief, placeholder, short, ...json } = fieldSchema.parse(field);
    return only === face
      ? { name, isRequired: required.includes(name), brief, placeholder, short, json }
      : [];
  });
}
