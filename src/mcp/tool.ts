import type { ToolAnnotations } from "@modelcontextprotocol/server";
import { z } from "zod";
import { GravlockError } from "../core/errors.ts";
import { describeIssues } from "../core/wording.ts";
import { parseJson } from "../formats/json.ts";
import type { Services } from "../runs/services.ts";
import type { Roots } from "../workspace/roots.ts";
import type { ClientTraits } from "./clients.ts";
import type { Jobs } from "./jobs.ts";

export interface ToolReply {
  text: string;
  isError?: boolean;
}

/** One request, as a tool that does real work sees it. */
export interface Call {
  tool: string;
  services: Services;
  jobs: Jobs;
  roots: Roots;
  client: ClientTraits;
  /** Aborts when the client cancels this request. */
  signal: AbortSignal;
  /** Added to the reply. It starts with those about the request, such as an argument that was not understood. */
  notices: string[];
  /** Has progress reports say this, for as long as the request lasts. */
  reportProgress(describe: () => string): void;
}

interface Definition<Schema extends z.ZodObject> {
  name: string;
  description: string;
  arguments: Schema;
  annotations: ToolAnnotations;
  /** Whether it is also offered as a prompt. */
  hasPrompt?: boolean;
  /** `open` loads the rest of gravlock, so a tool that can answer without it should. */
  run(args: z.output<Schema>, open: () => Promise<Call>): Promise<ToolReply>;
}

export interface Tool extends Omit<Definition<z.ZodObject>, "run"> {
  run(args: Record<string, unknown> | undefined, open: () => Promise<Call>): Promise<ToolReply>;
}

export function defineTool<Schema extends z.ZodObject>(definition: Definition<Schema>): Tool {
  return {
    ...definition,
    async run(args, open) {
      const parsed = definition.arguments.safeParse(asMeant(args, inputSchemaOf(definition)));
      if (parsed.success) return definition.run(parsed.data, open);
      const reason = `Invalid arguments for ${definition.name}: ${describeIssues(parsed.error)}.`;
      throw new GravlockError("invalid_arguments", reason, "Correct them and call again.");
    },
  };
}

const objectSchema = z.object({
  type: z.literal("object"),
  properties: z.record(z.string(), z.record(z.string(), z.json())),
  required: z.array(z.string()).optional(),
});

type InputSchema = z.infer<typeof objectSchema>;

/** A flat JSON Schema with no `$schema`, which some clients reject. */
export function inputSchemaOf(tool: Pick<Tool, "arguments">): InputSchema {
  const schema = z.toJSONSchema(tool.arguments, {
    io: "input",
    override({ jsonSchema }) {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return objectSchema.parse(JSON.parse(JSON.stringify(schema)));
}

/** What a string stands for, where the schema asks for another type. Anything else stays, to be refused. */
const FROM_TEXT: Record<string, (text: string) => unknown> = {
  boolean: (text) => parseJson(text.toLowerCase()),
  number: parseJson,
  integer: parseJson,
  object: parseJson,
  // `[id].tsx` is one file's name, but `["a.js"` is a list gone wrong.
  array: (text) => (/^\[\s*["'\]]/.test(text) ? parseJson(text) : [text]),
};

/** Clients send null or a blank for an argument that is not set, and some send every value as a string. */
function asMeant(args: Record<string, unknown> = {}, { properties }: InputSchema): Record<string, unknown> {
  const entries = Object.entries(properties).map(([name, { type, enum: choices }]) => {
    const value = args[name] ?? undefined;
    const convert = choices && type === "string" ? String : FROM_TEXT[String(type)];
    if (typeof value !== "string" || !convert) return [name, value];
    const text = value.trim();
    return [name, text === "" || text === "null" ? undefined : (convert(text) ?? value)];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
