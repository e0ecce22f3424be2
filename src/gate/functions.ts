import { z } from "zod";
import { GravlockError, messageOf } from "../core/errors.ts";

/** A function of the host program's that an agent may call, behind the same policy and ledger as the built-ins. */
export interface CustomFunction<Args = unknown> {
  name: string;
  /** A Standard Schema, as zod, Valibot and ArkType make, or a plain JSON Schema. */
  schema: StandardSchema<Args> | Record<string, unknown>;
  /** `folder` is where the run's files are: in `stage` mode, the stage. What it returns goes to the model. */
  handler(args: Args, context: { folder: string; signal: AbortSignal }): unknown;
}

/** The part of https://standardschema.dev that gravlock calls. */
interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    validate(value: unknown): Validation<Output> | Promise<Validation<Output>>;
  };
}

type Validation<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[];
    };

/** The host program's own functions, by name. */
export class CustomFunctions {
  readonly #functions = new Map<string, { definition: CustomFunction; schema: StandardSchema }>();

  /** `isBuiltIn` tells the dialect's tools, which a function may not hide. */
  constructor(functions: readonly CustomFunction[] = [], isBuiltIn = (_name: string) => false) {
    for (const definition of functions) {
      const { name } = definition;
      if (this.#functions.has(name) || isBuiltIn(name)) {
        const reason = `The function name "${name}" is taken, by another function or by a built-in tool.`;
        throw new GravlockError(
          "invalid_usage",
          reason,
          "Give it a name of its own, such as one with a prefix.",
        );
      }
      this.#functions.set(name, { definition, schema: schemaOf(definition) });
    }
  }

  has(name: string): boolean {
    return this.#functions.has(name);
  }

  /** Checks the arguments, and gives the call ready to be made. */
  async bind(
    name: string,
    args: unknown,
  ): Promise<(context: Parameters<CustomFunction["handler"]>[1]) => Promise<Record<string, unknown>>> {
    const found = this.#functions.get(name);
    if (!found)
      throw new GravlockError(
        "unknown_tool",
        `There is no function "${name}".`,
        "Call one that was declared.",
      );
    const checked = await found.schema["~standard"].validate(args ?? {});
    if (checked.issues) {
      const faults = checked.issues.map(({ path = [], message }) => ({
        field: path.map((part) => String(typeof part === "object" ? part.key : part)).join(".") || "args",
        problem: "mistyped" as const,
        detail: message,
      }));
      const reason = `Invalid arguments for ${name}: ${faults.map(({ field, detail }) => `${field}: ${detail}`).join("; ")}.`;
      throw new GravlockError("invalid_arguments", reason, "Correct them and call again.", { faults });
    }
    return async (context) => {
      try {
        return asResult(await found.definition.handler(checked.value, context));
      } catch (cause) {
        throw new GravlockError(
          "function_failed",
          `${name} failed: ${messageOf(cause)}.`,
          "Try another way.",
          { cause },
        );
      }
    };
  }
}

function schemaOf({ name, schema }: CustomFunction): StandardSchema {
  if (isStandard(schema)) return schema;
  try {
    return z.fromJSONSchema(schema);
  } catch (error) {
    const reason = `The schema of the function "${name}" cannot be used: ${messageOf(error)}.`;
    throw new GravlockError(
      "invalid_usage",
      reason,
      "Give a JSON Schema, or a Standard Schema such as zod's.",
    );
  }
}

function isStandard(schema: CustomFunction["schema"]): schema is StandardSchema {
  return Boolean(schema?.["~standard"]);
}

/** Providers take an object as a function's result. It goes through JSON here, as it will on the wire. */
function asResult(value: unknown): Record<string, unknown> {
  const plain: unknown = JSON.parse(JSON.stringify(value) ?? "null");
  return z.record(z.string(), z.unknown()).safeParse(plain).data ?? { result: plain };
}
