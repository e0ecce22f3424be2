import { DEFAULT_DIALECT, DIALECT_NAMES, type DialectName, type Step } from "../core/actions.ts";
import { GravlockError } from "../core/errors.ts";
import { argumentError, invalidArguments, shortened } from "./faults.ts";
import { isRecord } from "./fields.ts";
import { DIALECTS, parseDialectName } from "./registry.ts";
import type { Meaning, Tool } from "./tool.ts";

/**
 * Says what a provider's tool call means. Throws `unknown_tool`, `invalid_arguments` or `unsupported`,
 * with the call as `raw` and every faulty argument in `faults`.
 */
export function normalizeToolCall(
  call: { name: string; args: unknown },
  options?: { dialect?: DialectName },
): Step {
  try {
    const dialect = parseDialectName(options?.dialect ?? DEFAULT_DIALECT);
    if (!isRecord(call) || typeof call.name !== "string") {
      throw invalidArguments("a tool call", [{ field: "name", problem: "missing", detail: "is missing" }]);
    }
    const tool = toolNamed(call.name, dialect);
    if (!tool) throw unknownTool(call.name, dialect);
    return { ...withoutGaps(meaningOf(call.name, tool, call.args ?? {})), raw: call };
  } catch (error) {
    throw error instanceof GravlockError ? error.with({ raw: call }) : error;
  }
}

export function hasTool(dialect: DialectName, name: string): boolean {
  return toolNamed(name, dialect) !== undefined;
}

function toolNamed(name: string, dialect: DialectName): Tool | undefined {
  const { tools } = DIALECTS[dialect];
  return Object.hasOwn(tools, name) ? tools[name] : undefined;
}

function unknownTool(name: string, dialect: DialectName): GravlockError {
  const others = DIALECT_NAMES.filter((other) => toolNamed(name, other));
  const hint = others.length > 0 ? ` That name belongs to ${others.join(", ")}.` : "";
  const reason = `The ${dialect} dialect has no tool "${shortened(name)}".${hint}`;
  const remedy = `Use one of ${Object.keys(DIALECTS[dialect].tools).join(", ")}.`;
  return new GravlockError("unknown_tool", reason, remedy);
}

function meaningOf(name: string, { meaning, aliases = {} }: Tool, args: unknown): Meaning {
  if (!isRecord(args)) {
    throw invalidArguments(name, [{ field: "args", problem: "mistyped", detail: "must be an object" }]);
  }
  const values = new Map(Object.entries(args));
  const spellings = new Map<string, string>();
  const clashes = [];
  for (const [alias, field] of Object.entries(aliases)) {
    const value = values.get(alias) ?? undefined;
    values.delete(alias);
    if (value === undefined) continue;
    if ((values.get(field) ?? value) === value) {
      values.set(field, value);
      spellings.set(field, alias);
    } else {
      const message = `disagrees with ${spellings.get(field) ?? field}`;
      clashes.push({ code: "custom" as const, path: [alias], message });
    }
  }
  const parsed = meaning.safeParse(Object.fromEntries(values), { reportInput: true });
  if (parsed.success && clashes.length === 0) return parsed.data;
  const issues = [...(parsed.error?.issues ?? []), ...clashes];
  throw argumentError(name, issues, (field) => spellings.get(field) ?? field);
}

/** Drops the keys that hold `undefined`, so that a step equals itself after a trip through JSON. */
function withoutGaps(meaning: Meaning): Meaning {
  const action = meaning.kind === "file" ? meaning.action : undefined;
  for (const part of [meaning, action ?? {}, ...(action?.kind === "multi-replace" ? action.edits : [])]) {
    for (const [key, value] of Object.entries(part)) {
      if (value === undefined) Reflect.deleteProperty(part, key);
    }
  }
  return meaning;
}
