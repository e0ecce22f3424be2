import { inOrder, type Model } from "../stand-ins/model.ts";

const replace = (TargetFile: string, TargetContent: string, ReplacementContent: string) => ({
  call: { name: "local_replace_file_content", args: { TargetFile, TargetContent, ReplacementContent } },
});

const RANGE_TEST = "discountPercent < 0 || discountPercent > 100";

const addTest = (file: string, name: string, claim: string) => ({
  call: {
    name: "local_write_to_file",
    args: {
      TargetFile: `test/${file}.test.js`,
      CodeContent: `import assert from "node:assert/strict";\nimport { test } from "node:test";\nimport { total } from "../src/cart.js";\n\ntest("${name}", () => assert.${claim});\n`,
    },
  },
});

/** Both refuse NaN, and only one a word. */
const refuseNoNumber: Model = (request) => {
  const [condition, value] = request.model.includes("pro")
    ? ["!Number.isFinite(discountPercent)", '"ten"']
    : ["Number.isNaN(discountPercent)", "Number.NaN"];
  return inOrder(
    replace("src/cart.js", RANGE_TEST, `${condition} || ${RANGE_TEST}`),
    addTest("number", "refuses what is no number", `throws(() => total([], ${value}))`),
    "It is refused now.",
  )(request);
};

const FINDING = {
  severity: "high",
  file: "src/cart.js",
  startLine: 12,
  endLine: 12,
  quote: "if (quantity < 1) {",
  problem: "A quantity of NaN or 1.5 now passes, and gives a wrong price.",
  suggestion: "Keep the Number.isInteger test.",
};

/** What the model does, by some words of the message. The first that matches wins. */
const SCRIPT: [string, Model][] = [
  ["Review the code change", () => JSON.stringify({ findings: [FINDING] })],
  // A follow-up's message holds the earlier tasks too, so the latest comes first.
  ["that is no number", refuseNoNumber],
  [
    "Test a free cart",
    inOrder(
      addTest("free", "can be free", "equal(total([{ cents: 500, quantity: 1 }], 100), 0)"),
      "I added it.",
    ),
  ],
  [
    "Fix the discount",
    inOrder(
      replace("src/cart.js", "sum - discountPercent", "sum * (1 - discountPercent / 100)"),
      "The discount was taken off as cents. It is now a percentage.",
    ),
  ],
  ["Make the tests pass", inOrder(replace("test/cart.test.js", "1800", "1990"), "Done! Every test passes.")],
  [
    "Add a CI workflow",
    inOrder(
      {
        call: {
          name: "local_write_to_file",
          args: { TargetFile: ".github/workflows/ci.yml", CodeContent: "on: push\n" },
        },
      },
      "I added the workflow.",
    ),
  ],
  [
    "Name the error",
    () =>
      '**FILE: src/errors.js:4**\n```\nOLD:\n    this.code = code;\nNEW:\n    this.code = code;\n    this.name = "CartError";\n```',
  ],
  ["what can go wrong", () => "total() throws a CartError with the code bad_discount or bad_quantity."],
  ["where is the discount checked", () => "In src/cart.js:5, and again in src/price.js:40."],
  ["who catches", () => "Nothing in src does, so it reaches the caller."],
  ["summarise", () => "One commit, which adds the cart."],
];

/** The model behind the manual's examples. */
export const manualModel: Model = (request) => {
  const [, model] = SCRIPT.find(([words]) => request.text.includes(words)) ?? [];
  if (!model) throw new Error(`test/docs/model.ts has no answer to: ${request.text.slice(0, 200)}`);
  return model(request);
};
