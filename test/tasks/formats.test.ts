import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commandsIn, sarifFaults } from "../stand-ins/ci.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { folderWith } from "../support/machine.ts";
import { allPages } from "../support/product.ts";
import { finding, ONE_EDIT, reply, repository } from "./review/repository.ts";

const HOSTILE = "::error::a\n  ::add-mask::b\r::stop-commands::c ##[error]d";
const run = (host, line, options = {}) => gravlock(host, line.split(" "), options);

test("each format has the confirmed findings, by their paths from the repository's root", async () => {
  const { host } = await repository({
    committed: { "app/a.ts": "check();\nconst a = 1;\n" },
    changed: { "app/a.ts": "\n\nconst a = 2;\n" },
    model: () =>
      reply(finding(), finding({ severity: "low", quote: "check();" }), finding({ quote: "invented" })),
  });
  const summary = join(folderWith({ "summary.md": "Earlier." }), "summary.md");
  const review = (rest) =>
    run(host, `review --workspace app --format ${rest}`, { env: { GITHUB_STEP_SUMMARY: summary } });
  const text = "It is wrong.\nSuggestion: Put it right.";

  const sarif = await review("sarif");
  expect(sarif.status).toBe(0);
  expect(sarifFaults(sarif.json)).toEqual([]);
  const at = (startLine) => [
    { physicalLocation: { artifactLocation: { uri: "app/a.ts" }, region: { startLine } } },
  ];
  expect(sarif.json.runs[0]).toMatchObject({
    invocations: [{ executionSuccessful: true }],
    results: [
      { level: "error", message: { text }, locations: at(3) },
      { level: "note", message: { text: expect.stringContaining("the change removes") }, locations: at(1) },
    ],
  });
  expect((await review("gitlab")).json).toMatchObject([
    { severity: "major", location: { path: "app/a.ts", lines: { begin: 3 } } },
    { severity: "info" },
  ]);

  const github = await review("github --fail-on high");
  expect(github.status).toBe(1);
  expect(commandsIn(github.stdout).map(({ name, properties }) => [name, properties])).toEqual([
    ["error", { file: "app/a.ts", line: "3", endLine: "3", title: "High finding" }],
    ["notice", { file: "app/a.ts", title: "Low finding" }],
  ]);
  const { stdout } = await review("markdown");
  expect(stdout).toMatch(/1 unconfirmed\.\n\n### High finding in `app\/a\.ts:3`/);
  expect(readFileSync(summary, "utf8")).toContain(`Earlier.\n${stdout.split("\n\n")[0]}`);
  expect(readFileSync(summary, "utf8").match(/^### /gm)).toHaveLength(2);
});

test("a fingerprint outlasts moved lines, new spacing and new words, and tells twins apart", async () => {
  let findings = [finding({ startLine: 1 }), finding({ startLine: 2, severity: "low" })];
  const { host, write } = await repository({
    ...ONE_EDIT,
    changed: { "a.ts": "const a = 2;\nconst a = 2;\n" },
    model: () => reply(...findings),
  });
  const fingerprints = async () =>
    (await run(host, "review --format gitlab")).json.map(({ fingerprint }) => fingerprint);
  const [first, second] = await fingerprints();
  expect(first).not.toBe(second);

  write({ "a.ts": "other();\n  const a  = 2;\n  const a  = 2;\n" });
  const moved = { quote: "  const a  = 2;", problem: "In other words." };
  findings = [
    finding({ ...moved, startLine: 3, severity: "critical" }),
    finding({ ...moved, startLine: 2 }),
    finding({ quote: "other();", severity: "low" }),
  ];
  const now = await fingerprints();
  expect(now.slice(0, 2)).toEqual([second, first]);
  expect(new Set(now).size).toBe(3);
});

test.each([
  ["is incomplete", { changed: { "a.ts": "\0" } }, "", 1, /INCOMPLETE.*a\.ts/s],
  ["fails", { model: () => "No JSON." }, "", 1, /FAILED.*bad_reply/s],
  ["cannot start", {}, " --base nowhere", 2, /FAILED.*invalid_usage/s],
])("a review that %s looks clean in no format", async (_, setup, rest, status, cause) => {
  const { host } = await repository({ ...ONE_EDIT, ...setup });
  const endings = [];
  for (const format of ["sarif", "gitlab", "gitlab", "github", "markdown"])
    endings.push(await run(host, `review --format ${format}${rest}`));
  const [sarif, gitlab, again, github, markdown] = endings;
  const said = expect.stringMatching(cause);
  expect(endings.map((ending) => ending.status)).toEqual(Array(5).fill(status));
  expect(sarifFaults(sarif.json)).toEqual([]);
  expect(sarif.json.runs[0]).toMatchObject({
    invocations: [{ executionSuccessful: false }],
    results: [{ ruleId: "incomplete", level: "error", message: { text: said } }],
  });
  expect(gitlab.json).toMatchObject([{ severity: "blocker", description: said }]);
  expect(again.json[0].fingerprint).not.toBe(gitlab.json[0].fingerprint);
  expect(commandsIn(github.stdout)).toMatchObject([{ name: "error", message: said }]);
  expect(markdown.stdout).toMatch(cause);
});

test("neither a model's words nor a file's name start a command, on either stream", async () => {
  const replies = [reply(finding({ problem: HOSTILE }), finding({ file: "##[error]", quote: HOSTILE }))];
  const { host } = await repository({
    ...ONE_EDIT,
    changed: { ...ONE_EDIT.changed, "##[error].png": "\0" },
    model: () => replies[0],
  });
  const endings = [await run(host, "review"), await run(host, "review --json")];
  replies[0] = HOSTILE;
  endings.push(await run(host, "review"), await run(host, "ask why", { env: { GITHUB_ACTIONS: "true" } }));
  for (const { stdout, stderr } of endings) {
    expect(stdout + stderr).toContain("add-mask");
    expect(commandsIn(stdout + stderr)).toEqual([]);
  }
  expect(endings[1].json.findings[0].problem).toBe(HOSTILE);
  expect((await run(host, "ask why")).stdout).toBe(`${HOSTILE}\n`);
});

test("output that must be exact is refused where it would start a command", async () => {
  const { host } = await repository({ committed: { "a.txt": HOSTILE, "b.txt": "Plain." } });
  const dryRun = (file) => run(host, `ask @${file} --dry-run`, { env: { GITHUB_ACTIONS: "true" } });
  const stderr = expect.stringContaining("Redirect it to a file");
  expect(await dryRun("a.txt")).toMatchObject({ status: 1, stdout: "", stderr });
  expect((await dryRun("b.txt")).stdout).toContain("Plain.");
});

test("a finding in an unchanged file is marked, with the models that found it", async () => {
  const { host } = await repository({
    ...ONE_EDIT,
    committed: { ...ONE_EDIT.committed, "caller.ts": "\nuse(a);\n" },
    model: () => reply(finding({ file: "caller.ts", quote: "use(a);" })),
  });
  const { stdout } = await run(host, "review --models pro,flash --format github");
  expect(commandsIn(stdout)).toMatchObject([
    {
      properties: { file: "caller.ts", line: "2" },
      message: expect.stringContaining("Found by pro, flash."),
    },
  ]);
});

test("--format beside --json or --dry-run is refused before anything is sent", async () => {
  const { host, requests } = await repository(ONE_EDIT);
  const { status, json } = await run(host, "review --format sarif --json");
  expect([status, json.error.code, requests.length]).toEqual([2, "invalid_usage", 0]);
  expect(await run(host, "review --format sarif --dry-run")).toMatchObject({ status: 2, stdout: "" });
});

test("a summary that cannot be written is a notice", async () => {
  const { host } = await repository(ONE_EDIT);
  expect(await run(host, "review --format github", { env: { GITHUB_STEP_SUMMARY: host.cwd } })).toMatchObject(
    {
      status: 0,
      stdout: "Reviewed 1 file: no findings.\n",
      stderr: expect.stringContaining("summary was not written"),
    },
  );
});

test("over MCP a format is the whole reply, and no summary is written", async () => {
  const { host } = await repository({
    ...ONE_EDIT,
    changed: { ...ONE_EDIT.changed, "logo.png": "\0" },
    model: () => reply(finding()),
  });
  const summary = join(folderWith({ "summary.md": "" }), "summary.md");
  const { call } = await connect(host, { env: { GITHUB_STEP_SUMMARY: summary } });
  const sarif = await call("review", { format: "sarif" });
  expect(sarifFaults(JSON.parse(sarif.text))).toEqual([]);
  expect(sarif).toEqual({ isError: false, text: expect.stringContaining("logo.png") });
  expect((await call("review", { format: "github" })).text).toMatch(/logo\.png.*\n::error file=a\.ts/s);
  expect(await call("verify", { format: "markdown" })).toEqual({
    isError: true,
    text: expect.stringContaining("### Verdict: unverified"),
  });
  expect(readFileSync(summary, "utf8")).toBe("");
});

test("over MCP, a reply that is not JSON alone says so, and how to get it", async () => {
  let findings = [finding()];
  const { host } = await repository({
    ...ONE_EDIT,
    changed: { ...ONE_EDIT.changed, "logo.png": "\0" },
    model: () => reply(...findings),
  });
  const server = await connect(host);
  const [notices, json] = (await server.call("review", { format: "gitlab" })).text.split("\n\n");
  expect(notices).toMatch(/logo\.png.*no part of the JSON/s);
  expect(JSON.parse(json)).toHaveLength(1);

  findings = Array.from({ length: 8 }, (_, at) => finding({ problem: `${at} ${"é ".repeat(900)}` }));
  const pages = await allPages(server, (await server.call("review", { format: "sarif" })).text);
  expect(pages.length).toBeGreaterThan(1);
  for (const page of pages) {
    expect(page).toMatch(/^⚠️ This JSON is cut up/);
    expect(Buffer.byteLength(page)).toBeLessThanOrEqual(10_000);
  }
  const joined = pages.map((page) => page.split("\n\n")[1]).join("");
  expect(JSON.parse(joined).runs[0].results).toHaveLength(8);
});

test("verify names what broke, and a test's name and output stay text", async () => {
  const text = JSON.stringify(HOSTILE);
  const { host } = await repository({
    committed: {
      "a.js": "exports.a = 1;\n",
      "a.test.js": `require("node:test")(${text}, () => { if (require("./a").a > 1) throw new Error(${text}); });`,
    },
    changed: { "a.js": "exports.a = 2;\n" },
  });
  const verify = (...rest) => gravlock(host, ["verify", "--verify", "node --test", ...rest]);
  const github = await verify("--format", "github");
  expect(github.status).toBe(1);
  expect(commandsIn(github.stdout + github.stderr).map(({ name, properties }) => [name, properties])).toEqual(
    ["Verdict: failed", "Broken tests", "Failure"].map((title) => ["error", { title }]),
  );
  const { stdout, stderr } = await verify();
  expect(stdout).toContain("add-mask");
  expect(commandsIn(stdout + stderr)).toEqual([]);
});
