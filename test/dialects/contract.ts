import { expect, test } from "vitest";
import { DIALECTS, normalizeToolCall } from "../../src/dialects/index.ts";
import { errorOf } from "../support/machine.ts";

export const file = (action) => ({ kind: "file", action });
export const command = (command, more = {}) => ({ kind: "command", command, ...more });
export const web = (queries, urls = []) => ({ kind: "web", queries, urls });

/** Constructed calls: `steps` rows are [tool, args, step], and `refusals` rows [tool, args, code, problems]. */
export function contract(dialect, { steps, refusals }) {
  test.each(steps)("understands %s %j", (name, args, step) => {
    const call = { name, args };
    expect(normalizeToolCall(call, { dialect })).toStrictEqual({ ...step, raw: call });
  });

  test.each(refusals.map(([name, args, code, problems = {}]) => [name, args, code, problems]))(
    "refuses %s %j as %s",
    async (name, args, code, problems) => {
      const call = { name, args };
      const error = await errorOf(() => normalizeToolCall(call, { dialect }));
      expect(error.code).toBe(code);
      expect(error.raw).toBe(call);
      expect(Object.fromEntries(error.faults.map(({ field, problem }) => [field, problem]))).toEqual(
        problems,
      );
      for (const field of Object.keys(problems)) expect(error.message).toContain(field);
    },
  );

  test.each(Object.keys(DIALECTS[dialect].tools))(
    "%s refuses an argument that it does not know",
    async (name) => {
      const [, args] = steps.find(([tool]) => tool === name);
      const error = await errorOf(() =>
        normalizeToolCall({ name, args: { ...args, Novel: 1 } }, { dialect }),
      );
      expect(error.faults).toEqual([
        { field: "Novel", problem: "unknown", detail: "is not a known argument" },
      ]);
    },
  );
}
