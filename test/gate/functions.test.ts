import { expect, test } from "vitest";
import { z } from "zod";
import { CustomFunctions } from "../../src/gate/functions.ts";
import { testGate } from "../support/gate.ts";
import { errorOf } from "../support/machine.ts";

async function gateWith(definition, options = {}) {
  const calls = [];
  const handler = (args) => {
    calls.push(args);
    return args.n * 2;
  };
  const functions = new CustomFunctions(
    [{ name: "double", schema: z.object({ n: z.number() }), handler, ...definition }],
    () => false,
  );
  return { ...(await testGate({ functions, ...options })), calls };
}

test.each([
  ["zod", z.object({ n: z.number() })],
  ["JSON Schema", { type: "object", properties: { n: { type: "number" } }, required: ["n"] }],
])(
  "arguments are checked by a %s schema, and a bad call does not make the run incompatible",
  async (_, schema) => {
    const { handle, finish, calls, ledger, run } = await gateWith({ schema });
    expect(await handle("double", { n: 21 })).toMatchObject({ outcome: "executed", result: { result: 42 } });
    expect(await handle("double", { n: "21" })).toMatchObject({
      outcome: "refused",
      code: "invalid_arguments",
      faults: ["n: mistyped"],
    });
    expect(calls).toEqual([{ n: 21 }]);
    expect((await ledger.events.of(run.id)).map(({ body }) => body.type)).toEqual([
      "started",
      "intent",
      "result",
      "result",
    ]);
    expect((await finish()).delivery).toBe("no_change");
  },
);

test("a handler that throws is a failed call", async () => {
  const { handle } = await gateWith({ handler: () => Promise.reject(new Error("no stock")) });
  expect(await handle("double", { n: 1 })).toMatchObject({
    outcome: "failed",
    code: "function_failed",
    result: { error: expect.stringContaining("no stock") },
  });
});

test.each([
  [{ policy: { functions: [{ name: "*", decision: "deny" }] } }, { code: "policy_denied" }],
  [{ policy: { functions: [{ name: "double", decision: "review" }] } }, { code: "needs_review" }],
  [{ mode: "shadow" }, { outcome: "observed" }],
])("with %j the handler is not called", async (options, handled) => {
  const { handle, calls } = await gateWith({}, options);
  expect(await handle("double", { n: 1 })).toMatchObject(handled);
  expect(calls).toEqual([]);
});

test("a function cannot hide a built-in tool", async () => {
  const definition = { name: "view_file", schema: {}, handler() {} };
  expect((await errorOf(() => new CustomFunctions([definition], (name) => name === "view_file"))).code).toBe(
    "invalid_usage",
  );
});
