import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { beforeEach, describe, expect, test } from "vitest";
import { z } from "zod";
import { referencePages } from "../../scripts/reference.ts";
import { words, workspace } from "../../src/tasks/common-arguments.ts";
import { TASKS } from "../../src/tasks/index.ts";
import { argument, defineTask } from "../../src/tasks/task.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { testHost } from "../support/machine.ts";
import { allPages } from "../support/product.ts";

const PROJECT = fileURLToPath(new URL("../..", import.meta.url));

test("docs/reference/ is what `npm run docs` writes", async () => {
  for (const [name, text] of Object.entries(await referencePages()))
    expect(readFileSync(`${PROJECT}docs/reference/${name}`, "utf8").replaceAll("\r\n", "\n")).toBe(text);
});

test("the server starts with the definitions, and none of the work", async () => {
  const { metafile } = await build({
    absWorkingDir: PROJECT,
    entryPoints: ["src/mcp/serve.ts"],
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    metafile: true,
    write: false,
  });
  const loaded = new Set(["src/mcp/serve.ts"]);
  for (const file of loaded)
    for (const { path, kind, external } of metafile.inputs[file].imports)
      if (kind === "import-statement" && !external) loaded.add(path);
  expect(loaded).toContain("src/tasks/verify/definition.ts");
  const work =
    /^src\/(runs|backends|context|gate|checks|ledger|workspace|system)\/|^src\/tasks\/.*\/(index|present)\.ts/;
  expect([...loaded].filter((file) => work.test(file))).toEqual([]);
});

describe("a new task, given as one definition", () => {
  const chant = defineTask({
    name: "chant",
    arguments: z.object({
      text: argument(words, "What to chant"),
      howOften: argument(z.int().min(1).default(2), "How many times to say it", { brief: "Times" }),
      noPause: argument(z.boolean().optional(), "Leave no space between"),
      offRecord: argument(z.boolean().optional(), "Start no run", { only: "tool" }),
      loud: argument(z.boolean().optional(), "In capitals", { only: "command", short: "l" }),
      workspace,
    }),
    command: { description: "Say a text again and again", positional: "text", piped: true },
    tool: {
      name: "chant-it",
      description: "Repeat a text.",
      annotations: { readOnlyHint: true, openWorldHint: false },
    },
    async run({ text, howOften, noPause, offRecord, loud, workspace }, face) {
      const said = Array(howOften)
        .fill(loud ? text.toUpperCase() : text)
        .join(noPause ? "" : " ");
      if (offRecord) return face.show({ notices: ["Not recorded."] }, { blocks: [said] });
      return face.record({
        workspace: face.workspace(workspace),
        work: async () => ({ said }),
        present: () => ({ blocks: [said], footer: `for the ${face.by}`, exit: loud ? "held" : "done" }),
      });
    },
  });

  beforeEach(() => {
    TASKS.push(chant);
    return () => TASKS.pop();
  });

  test("is a command, whose runs are recorded", async () => {
    const host = testHost();
    const cli = (...args) => gravlock(host, args, { input: "hey" });
    expect((await cli("--help")).stdout).toMatch(/chant \[options\] \[text\.\.\.\] +Say a text again/);
    expect(await cli("chant")).toMatchObject({
      status: 0,
      stdout: "hey hey\n",
      stderr: "for the command line\n",
    });
    const { status, json } = await cli("chant", "-l", "--how-often", "3", "--no-pause", "--json");
    expect([status, json]).toEqual([
      3,
      { run: expect.any(String), said: "HEYHEYHEY", cost: null, notices: [] },
    ]);
    expect((await cli("runs", json.run, "--json")).json).toMatchObject({ kind: "chant" });
    expect(await cli("chant", "--how-often", "0")).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/^invalid_usage: how-often: /),
    });
    expect((await cli("chant", "--off-record")).stderr).toContain("Unknown option '--off-record'");
  });

  test("is a tool, which is kept to the roots and to its own arguments", async () => {
    const { client, call } = await connect(testHost());
    expect((await client.listTools()).tools.find(({ name }) => name === "chant-it").inputSchema).toEqual({
      type: "object",
      properties: {
        text: { type: "string", description: "What to chant" },
        howOften: { type: "integer", minimum: 1, default: 2, description: "Times" },
        noPause: { type: "boolean", description: "Leave no space between" },
        offRecord: { type: "boolean", description: "Start no run" },
        workspace: { type: "string", description: "Project folder" },
      },
      required: ["text"],
    });
    expect((await call("chant-it", { text: "hey", howOften: "3", loud: true })).text).toBe(
      '⚠️ chant-it has no argument "loud", so it was ignored.\n\nhey hey hey\n\nfor the caller',
    );
    expect((await call("chant-it", { text: "hey", workspace: ".." })).text).toContain(
      "code: outside_workspace",
    );
  });

  test("has pages over MCP even with no run", async () => {
    const server = await connect(testHost());
    const first = await server.call("chant-it", { text: "hey", howOften: 4000, offRecord: true });
    const pages = await allPages(server, first.text);
    expect(pages).toEqual([
      expect.stringMatching(/^⚠️ Not recorded\./),
      expect.stringMatching(/That is all\.\]$/),
    ]);
    expect((await server.call("job", { action: "list" })).text).toContain("no jobs");
  });

  test("is in the reference", async () => {
    const pages = await referencePages();
    expect(pages["commands.md"]).toMatch(/## gravlock chant\n[^#]*\| `-l, --loud` \| In capitals \|/);
    expect(pages["mcp-tools.md"]).toMatch(/## chant-it\n[^#]*\| `howOften` \| integer \| `2` \| Times \|/);
  });
});
