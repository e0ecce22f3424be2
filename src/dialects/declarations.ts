import { z } from "zod";
import type { DialectName, FunctionDeclaration } from "../core/actions.ts";
import { DIALECTS } from "./registry.ts";
import { OFFERS, type Offer } from "./tool.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** The functions to offer a model, built from the schemas that will check its calls. */
export function declarationsOf(dialect: DialectName, offer: Offer): FunctionDeclaration[] {
  const { tools, offered = [] } = DIALECTS[dialect];
  return offered.flatMap(({ name, from, description }) => {
    const args = tools[name]?.args;
    if (!args || OFFERS.indexOf(from) > OFFERS.indexOf(offer)) return [];
    return [{ name, description, parameters: lean(z.toJSONSchema(args, { unrepresentable: "any" })) }];
  });
}

/** Keeps the few keywords that every Gemini endpoint takes, and only the arguments that we describe. */
function lean({ type, description, items, properties, required }: JsonSchema): JsonSchema {
  const described = Object.entries(properties ?? {}).flatMap(([name, field]) =>
    typeof field === "object" && field.description ? [[name, lean(field)] as const] : [],
  );
  return {
    type,
    ...(description && { description }),
    ...(typeof items === "object" && !Array.isArray(items) && { items: lean(items) }),
    ...(properties && { properties: Object.fromEntries(described), required }),
  };
}
