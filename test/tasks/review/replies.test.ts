import { expect, test } from "vitest";
import { connect } from "../../support/in-process.ts";
import { finding, ONE_EDIT, reply, repository } from "./repository.ts";

const inTurn =
  (...replies) =>
  () =>
    replies.shift();
const lines = (name, length) =>
  Array.from({ length }, (_, at) => `${name} ${at + 1} ${"x".repeat(90)}\n`).join("");
/** Reports the first line that each diff adds. */
const firstAdded = ({ text }) =>
  reply(
    ...Array.from(text.matchAll(/^\+\+\+ b\/(.*)\n@@ .*\n\+(.*)/gm), ([, file, quote]) =>
      finding({ file, quote }),
    ),
  );

test("the MCP tool gives checked findings, the most severe first", async () => {
  const findings = [
    finding({ severity: "low", quote: "check();", startLine: 2 }),
    finding({ quote: "invented" }),
    finding({ severity: "critical", startLine: 9 }),
  ];
  const { host } = await repository({
    ...ONE_EDIT,
    committed: { "a.ts": "const a = 1;\ncheck();\n" },
    model: () => `Here is my {review}:\n\`\`\`json\n${reply(...findings)}\n\`\`\``,
  });
  const { text, isError } = await (await connect(host)).call("review", { base: "" });
  const body = (quote) => `\n  It is wrong.\n  > ${quote}\n  Suggestion: Put it right.`;
  expect(isError).toBe(false);
  expect(text.split("\n\n")).toEqual([
    "Reviewed 1 file: 2 findings (1 critical, 1 low), 1 unconfirmed.",
    `[critical] a.ts:1 (corrected from line 9)${body("const a = 2;")}`,
    `[low] a.ts:2 (removed code, at its old lines)${body("check();")}`,
    "Unconfirmed, so perhaps invented:",
    `[high] a.ts:1 (the quote is not in the file)${body("invented")}`,
    expect.stringMatching(/^backend: api \| model: .+ \| files: 1 \| session: none$/),
  ]);
});

test("the API is given the schema of a review, and the managed agent is not", async () => {
  const formats = [];
  const intercept = ({ body }) => void (body?.input && formats.push(body.response_format));
  for (const backend of ["api", "agent"]) {
    const { review } = await repository({ ...ONE_EDIT, backend, faults: { intercept } });
    expect((await review()).status).toBe(0);
  }
  const findings = { type: "array", items: { required: Object.keys(finding()) } };
  expect(formats).toMatchObject([
    { mime_type: "application/json", schema: { properties: { findings } } },
    undefined,
  ]);
});

test("--fail-on counts confirmed findings at or above the severity", async () => {
  const model = () =>
    reply(finding({ severity: "medium" }), finding({ severity: "critical", quote: "invented" }));
  const { review } = await repository({ ...ONE_EDIT, model });
  expect((await review("--fail-on", "medium")).status).toBe(1);
  expect(await review("--fail-on", "high")).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("does not count 1 unconfirmed"),
  });
  expect((await review("--fail-on", "dire")).status).toBe(2);
});

test("a reply that cannot be read is asked for once more, and is then an error", async () => {
  const { review, requests } = await repository({
    ...ONE_EDIT,
    model: inTurn("Fine!", reply(finding()), "Fine!", "Really fine."),
  });
  expect((await review("--json")).json).toMatchObject({ complete: true, findings: [{ file: "a.ts" }] });
  expect(await review()).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining("bad_reply"),
  });
  expect(requests).toHaveLength(4);
});

test("a garbled finding cannot vanish in the second reply", async () => {
  const { host } = await repository({
    ...ONE_EDIT,
    model: inTurn(reply(finding(), finding({ severity: "dire" })), reply()),
  });
  const { text, isError } = await (await connect(host)).call("review");
  expect(isError).toBe(true);
  expect(text).toMatch(/^This review is INCOMPLETE.*Finding 2 has no valid severity.*\[high\] a\.ts:1/s);
});

test("a stream that breaks is never clean, and keeps what it had said", async () => {
  const model = ({ text }) => ({
    say: text.includes("nothing found") ? reply() : reply(finding()),
    fail: "broken-stream",
  });
  const { review } = await repository({ ...ONE_EDIT, model });
  expect(await review("--focus", "nothing found")).toMatchObject({ status: 1, stdout: "" });
  expect((await review("--json")).json).toMatchObject({ complete: false, findings: [{ file: "a.ts" }] });
});

test("parts run side by side, and one that fails loses no other's findings", async () => {
  const together = { arrived: 0, open: () => {} };
  const allThere = new Promise((resolve) => {
    together.open = resolve;
  });
  const { review } = await repository({
    changed: { a: lines("a", 8000), b: lines("b", 8000), c: lines("c", 8000) },
    async model(request) {
      if (++together.arrived === 3) together.open();
      await allThere;
      return request.text.includes("+++ b/b") ? { fail: "bad-key" } : firstAdded(request);
    },
  });
  const { json, status } = await review("--json");
  expect(json).toMatchObject({
    complete: false,
    parts: 3,
    reviewed: ["a", "c"],
    failures: [{ files: ["b"] }],
    findings: [{ file: "a" }, { file: "c" }],
  });
  expect(status).toBe(1);
});

test("a reply that the provider ended early is not clean, however whole it looks", async () => {
  const steps = [{ type: "model_output", content: [{ type: "text", text: reply() }] }];
  const intercept = (_, response) =>
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify({ id: "early", status: "incomplete", steps }));
  const { review } = await repository({ ...ONE_EDIT, faults: { intercept } });
  expect(await review()).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining("cut short"),
  });
});

test("a part is split again when a backend that takes less steps in", async () => {
  const { review, requests } = await repository({
    changed: { a: lines("a", 1500), b: lines("b", 1500), c: lines("c", 1500) },
    env: { GRAVLOCK_BACKEND: "api,agent" },
    model: (request) => (request.model.startsWith("gemini") ? { fail: "bad-key" } : firstAdded(request)),
  });
  const { json } = await review("--json");
  expect(requests[0].text.match(/^\+\+\+ /gm)).toHaveLength(3);
  expect(json).toMatchObject({
    complete: true,
    parts: 3,
    findings: [{ file: "a" }, { file: "b" }, { file: "c" }],
    provenance: { backend: "agent" },
  });
});

test("a line longer than a message fails its own part and no other", async () => {
  const { review } = await repository({
    backend: "agent",
    changed: { a: "a\n", long: `${"x ".repeat(400_000)}\n` },
    model: firstAdded,
  });
  expect((await review("--json")).json).toMatchObject({
    complete: false,
    findings: [{ file: "a" }],
    failures: [
      { files: ["long"], code: "too_large", message: expect.stringContaining("A line of long is longer") },
    ],
  });
});

test("a change that needs too many parts is refused before any call", async () => {
  const changed = Object.fromEntries([..."abcd"].map((name) => [name, lines(name, 25_000)]));
  const { review, requests } = await repository({ backend: "agent", changed });
  expect((await review()).stderr).toMatch(/too_large: This change needs \d+ requests/);
  expect(requests).toEqual([]);
});

test("on agy, a file too large for one message goes as its diff, in parts", async () => {
  const { review } = await repository({
    backend: "agy",
    changed: { big: lines("big", 7500) },
    model: (request) => firstAdded({ text: [...request.history, request.text].join("") }),
  });
  const { json } = await review("--json");
  expect(json).toMatchObject({
    complete: true,
    parts: 2,
    unconfirmed: [],
    findings: [{ startLine: 1 }, { correctedFrom: 1 }],
  });
  expect(json.notices).toContain("Too large to send whole, so only the diff was sent: big.");
});

test("the real Gemini CLI reviews a change", async () => {
  const { review } = await repository({
    backend: "gemini",
    changed: { "a.ts": "oops();\n" },
    model: firstAdded,
  });
  const { stdout, stderr } = await review();
  expect(stdout).toContain("[high] a.ts:1\n  It is wrong.\n  > oops();");
  expect(stderr).toContain("backend: gemini");
});
