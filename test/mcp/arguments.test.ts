import { expect, test } from "vitest";
import { listingOf, parseArguments } from "../../src/mcp/tool.ts";
import { toolsOf } from "../../src/mcp/tools.ts";
import { TASKS } from "../../src/tasks/index.ts";
import { errorOf } from "../support/machine.ts";

const TOOLS = toolsOf(TASKS).tools;
const SAMPLES = { string: "37", boolean: false, number: 3, integer: 3, array: ["a.js", "b c.js"] };

/** The arguments as the tool's own code gets them. */
const received = async (tool, args) => parseArguments(tool, args);
const ask = (args) => received(TOOLS[0], { prompt: "hi", ...args });

test.each(TOOLS)("$name takes null for what is unset, and any value as a string", async (tool) => {
  const { properties, required = [] } = listingOf(tool).inputSchema;
  // A schema cannot say that only a follow-up may leave out its task.
  const isNeeded = (name) => required.includes(name) || name === "task";
  const each = (valueFor) =>
    Object.fromEntries(
      Object.entries(properties).map(([name, schema]) => [
        name,
        valueFor(schema.enum?.[0] ?? SAMPLES[schema.type] ?? "2", isNeeded(name)),
      ]),
    );
  const typed = each((value) => value);
  const asText = each((value) => (typeof value === "string" ? value : JSON.stringify(value)));
  expect(await received(tool, asText)).toEqual({ ...typed, models: typed.models?.split(",") });
  const withUnset = (unset) =>
    received(
      tool,
      each((value, isRequired) => (isRequired ? value : unset)),
    );
  expect(await withUnset(null)).toEqual(await withUnset(undefined));
});

test.each([
  [{ sandbox: " True " }, { sandbox: true }],
  [
    { sandbox: "", changeMode: "null", files: "" },
    { sandbox: false, changeMode: false },
  ],
  [{ files: "[]" }, { files: [] }],
  [{ files: "a.js" }, { files: ["a.js"] }],
  [{ files: "[id].tsx" }, { files: ["[id].tsx"] }],
  [
    { prompt: "null", model: "false" },
    { prompt: "null", model: "false" },
  ],
])("%j means %j", async (args, meant) => {
  expect(await ask(args)).toMatchObject(meant);
});

test.each([{ sandbox: "no" }, { sandbox: "0" }, { files: '["a.js"' }, { files: '["a.js", 1]' }])(
  "%j is refused, not guessed at",
  async (args) => {
    expect((await errorOf(ask(args))).reason).toContain(`: ${Object.keys(args)[0]}`);
  },
);
