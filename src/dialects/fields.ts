import { z } from "zod";
import type { Fault } from "../core/errors.ts";

/** What a failed check means: one of a fault's problems, or a value that we understand and cannot honour. */
export function because(problem: Fault["problem"] | "unsupported", message: string) {
  return { message, params: { problem } };
}

// agy's short transcript cuts long values and ends them with this mark.
const CUT_MARK = /\n<truncated \d+ bytes>$/;

export const text = z
  .string()
  .refine((value) => !CUT_MARK.test(value), because("truncated", "was cut short in the log"));

export const someText = text.min(1, "must not be empty");

export const words = text.refine((value) => value.trim() !== "", because("range", "must not be blank"));

// Quotes around a path show a call whose every string is still JSON-encoded, its content included.
const unquoted = text.refine(
  (value) => !/^".*"$/s.test(value),
  because("mistyped", "is wrapped in quotation marks"),
);

export const path = unquoted.min(1, "must not be empty");

/** A folder to work in. Left out or blank, it is the workspace. */
export const folder = optional(unquoted.transform((value) => value || undefined));

export const texts = z.array(someText);

// Google's own worker takes "12" and "true", and neither can mean anything else.
export const flag = z.preprocess(
  (value) => (value === "true" || value === "false" ? value === "true" : value),
  z.boolean(),
);

export function integer(least: number) {
  return z.preprocess(numberOf, z.int().min(least, `must be at least ${least}`));
}

export const line = integer(1);

export const seconds = z.preprocess(numberOf, z.number().positive("must be more than 0"));

/** Models send `null` for an argument that they have no use for. */
export function optional<Value>(field: z.ZodType<Value>) {
  return z.preprocess((value) => value ?? undefined, field.optional()).optional();
}

/** An argument that only describes the call. */
export const ignored = z.unknown().optional();

/** An argument that we know and cannot honour, so it passes only when it asks for nothing. */
export function unsupported(why: string) {
  return z.unknown().refine(asksNothing, because("unsupported", why)).optional();
}

export const background = unsupported("asks for a process that outlives the call");
export const noSandbox = unsupported("asks to loosen the sandbox");

/** Refuses a range that ends before it starts, even when other arguments are faulty too. */
export function ordered<Schema extends z.ZodType>(start: string, end: string, args: Schema): Schema {
  const isOrdered = (value: unknown) => {
    if (!isRecord(value)) return true;
    const [first, last] = [value[start], value[end]];
    return typeof first !== "number" || typeof last !== "number" || first <= last || last < 1;
  };
  return args.refine(isOrdered, { ...because("range", `is before ${start}`), path: [end], when: () => true });
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function numberOf(value: unknown): unknown {
  return typeof value === "string" && /^-?\d{1,15}$/.test(value) ? Number(value) : value;
}

function asksNothing(value: unknown): boolean {
  if (typeof value === "object" && value !== null) return Object.keys(value).length === 0;
  return value === undefined || value === null || value === false || value === "false" || value === "";
}
