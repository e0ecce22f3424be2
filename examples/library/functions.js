import { openGate } from "gravlock";

const gate = await openGate({
  workspace: "examples/cart",
  ledger: "memory",
  functions: [
    {
      name: "price_of",
      schema: { type: "object", properties: { item: { type: "string" } }, required: ["item"] },
      handler: ({ item }) => ({ item, cents: 500 }),
    },
    { name: "refund", schema: { type: "object" }, handler: () => ({ refunded: true }) },
  ],
  policy: { functions: [{ name: "refund", decision: "deny", reason: "a person does that" }] },
});
try {
  const price = await gate.handle({ name: "price_of", args: { item: "tea" } });
  console.log(price.outcome, price.result.cents); // executed 500

  const refund = await gate.handle({ name: "refund", args: {} });
  console.log(refund.outcome, refund.code); // refused policy_denied
} finally {
  await gate.close();
}
