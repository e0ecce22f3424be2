import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { faultAt, type ReplayInput, valuesOf } from "./source.ts";

/** What a call should mean, or null if it should be unreadable. A wrong field shows up as a difference. */
export type Expected = Record<string, unknown> | null;

const step = z.looseObject({ kind: z.enum(["file", "command", "web", "custom"]) });
const action = z
  .looseObject({
    kind: z.enum(["read", "list", "find", "search", "replace", "multi-replace", "write", "delete"]),
  })
  .transform((given) => ({ kind: "file", action: given }));
const one = z.union([step.transform(({ raw: _, ...rest }) => rest), action, z.null()]);

const entry = z.union([
  one.transform((expected) => [expected]),
  z
    .object({ calls: z.array(z.object({ step: one })) })
    .transform(({ calls }) => calls.map((call) => call.step)),
]);

const REMEDY = "Give a step or a file action for each call, or the --json output of a shadow replay.";

/** Reads what a log's calls are expected to mean, in their order. */
export function readExpected(source: ReplayInput): Expected[] {
  const entries = Array.from(valuesOf(source), ({ value, line }): Expected[] => {
    const parsed = entry.safeParse(value);
    if (!parsed.success) throw faultAt(source, line, "is not a step or an action", REMEDY);
    return parsed.data;
  });
  if (entries.length === 0)
    throw new GravlockError("invalid_input", `${source.name} holds no steps.`, REMEDY);
  return entries.flat();
}
