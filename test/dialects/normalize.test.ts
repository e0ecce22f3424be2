import fc from "fast-check";
import { expect, test } from "vitest";
import { GravlockError } from "../../src/core/errors.ts";
import {
  DIALECTS,
  declarationsOf,
  dialectOf,
  dialectOfAgent,
  normalizeToolCall,
  parseDialectName,
} from "../../src/dialects/index.ts";
import { errorOf } from "../support/machine.ts";

test.each(["constructor", "__proto__", "toString", ""])("%j is just an unknown name", async (name) => {
  expect((await errorOf(() => normalizeToolCall({ name, args: {} }))).code).toBe("unknown_tool");
  const args = Object.fromEntries([
    ["DirectoryPath", "."],
    [name, {}],
  ]);
  const error = await errorOf(() => normalizeToolCall({ name: "list_dir", args }));
  expect(error.faults).toMatchObject([{ field: name, problem: "unknown" }]);
});

test("an unknown tool says which dialect has it, and is not run in that one", async () => {
  const error = await errorOf(() => normalizeToolCall({ name: "list_files", args: { path: "." } }));
  expect(error.reason).toContain("belongs to antigravity-2026-05");
});

test.each([
  null,
  undefined,
  1n,
  "list_dir",
  [],
  { name: 1 },
  { name: "list_dir", args: '{"DirectoryPath":"."}' },
])("%s is not a call", async (call) => {
  const error = await errorOf(() => normalizeToolCall(call));
  expect([error.code, error.raw]).toEqual(["invalid_arguments", call]);
});

test("any arguments give a step that survives JSON, or a coded error with faults", () => {
  const value = fc.oneof(
    fc.string(),
    fc.nat(9),
    fc.anything({ withBigInt: true, withMap: true, withNullPrototype: true }),
  );
  const calls = Object.entries(DIALECTS).flatMap(([dialect, { tools }]) =>
    Object.entries(tools)
      .filter(([name]) => name !== "call_mcp_tool")
      .map(([name, tool]) => {
        const args = fc.dictionary(fc.constantFrom(...Object.keys(tool.args.shape)), value, { maxKeys: 5 });
        return fc.record({ dialect: fc.constant(dialect), name: fc.constant(name), args });
      }),
  );
  const holds = ({ dialect, name, args }) => {
    let step;
    try {
      step = { ...normalizeToolCall({ name, args }, { dialect }), raw: null };
    } catch (error) {
      expect(error).toBeInstanceOf(GravlockError);
      expect(error.faults).not.toEqual([]);
      return;
    }
    expect(JSON.parse(JSON.stringify(step))).toStrictEqual(step);
  };
  fc.assert(fc.property(fc.oneof(...calls), holds), { seed: 1, numRuns: 2000 });
});

test("each offer adds to the one before", () => {
  const names = (dialect, offer) => declarationsOf(dialect, offer).map(({ name }) => name);
  const look = ["list_dir", "find_by_name", "grep_search", "view_file"];
  const edit = [
    ...look,
    "write_to_file",
    "replace_file_content",
    "multi_replace_file_content",
    "delete_file",
  ];
  expect(names("antigravity-2026-09", "look")).toEqual(look);
  expect(names("antigravity-2026-09", "edit")).toEqual(edit);
  expect(names("antigravity-2026-09", "all")).toEqual([...edit, "code_execution"]);
  expect(names("antigravity-2026-05", "edit")).toEqual(["list_files", "read_file", "write_file"]);
  expect(names("claude-code", "all")).toEqual([]);
});

test.each(["antigravity-2026-09", "antigravity-2026-05"])("%s understands what it declares", (dialect) => {
  const sample = ({ type, description, items, properties, required = [], ...otherKeywords }) => {
    expect(otherKeywords).toEqual({});
    if (type === "array") return [sample(items)];
    if (type !== "object") return { string: "a", integer: 1, number: 1, boolean: true }[type];
    expect(Object.keys(properties)).toEqual(expect.arrayContaining(required));
    return Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, sample(field)]));
  };
  for (const { name, parameters } of declarationsOf(dialect, "all")) {
    expect(normalizeToolCall({ name, args: sample(parameters) }, { dialect }).kind).toMatch(/file|command/);
  }
});

test("a runtime implies its dialect, and an unlisted agent gets the newest", () => {
  expect(dialectOf({ backend: "agent", id: "antigravity-preview-05-2026" })).toBe("antigravity-2026-05");
  expect(dialectOfAgent("antigravity-next")).toBeUndefined();
  expect(dialectOf({ backend: "agent", id: "antigravity-next" })).toBe("antigravity-2026-09");
  expect(["agy", "gemini", "api"].map((backend) => dialectOf({ backend }))).toEqual([
    "agy",
    "gemini-cli",
    "antigravity-2026-09",
  ]);
});

test("a mistyped dialect lists the real ones", async () => {
  expect(parseDialectName(" AGY ")).toBe("agy");
  const error = await errorOf(() => normalizeToolCall({ name: "Read", args: {} }, { dialect: "claude" }));
  expect(error.code).toBe("invalid_usage");
  expect(error.remedy).toContain("gemini-cli, claude-code");
});
