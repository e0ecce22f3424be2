import { expect, test } from "vitest";
import { connect, gravlock } from "../support/in-process.ts";
import { hostWith } from "../support/product.ts";

const isComparison = ({ text }) => text.startsWith("Several models answered");
const opinion = (request) => {
  if (isComparison(request)) return "They differ on the line.";
  return request.model.includes("pro") ? "It is at a.ts:1." : "It is at a.ts:5.";
};

async function project(model, files = { "a.ts": "const inTheFile = 1;\n" }) {
  const { host, requests } = await hostWith("api", model, { files });
  return { host, requests, ask: (...args) => gravlock(host, ["ask", "--models", "pro,flash", ...args]) };
}

test("models answer side by side, each checked and with its own session, and are compared", async () => {
  let arrive = () => {};
  const bothAsked = new Promise((resolve) => {
    arrive = () => requests.length > 1 && resolve(undefined);
  });
  const { host, requests, ask } = await project(async (request) => {
    arrive();
    await bothAsked;
    return opinion(request);
  });
  const { status, json } = await ask("@a.ts where?", "--json");
  expect([status, json.failures, json.comparison.text]).toEqual([0, [], "They differ on the line."]);
  expect(json.answers).toMatchObject([
    { asked: "pro", citations: [{ status: "found" }] },
    { asked: "flash", citations: [{ status: "no_such_line" }] },
  ]);
  expect(json.notices).toContainEqual(expect.stringMatching(/^flash: 1 of 1 citation did not hold/));
  expect(json.usage.input).toBeGreaterThan(json.answers[0].usage.input + json.answers[1].usage.input);
  expect(requests[2]).toMatchObject({
    tools: [],
    history: [],
    text: expect.stringMatching(/where\?.*a\.ts:1.*a\.ts:5/s),
  });
  expect(requests[2].text).not.toContain("inTheFile");

  const next = await gravlock(host, ["ask", "--session", json.answers[0].session, "sure?", "--json"]);
  expect(next.json).toMatchObject({ model: json.answers[0].model, citations: [{ status: "found" }] });
  const { text } = await (await connect(host)).call("ask-gemini", {
    prompt: "@a.ts where?",
    models: "pro,flash",
  });
  expect(text).toMatch(
    /## pro\n.*session: \w+\n\n## flash\n.*\[⚠ .*## Where they disagree, as .*answers: 2 of 2/s,
  );
});

test("a model that fails is named, and no other answers for it", async () => {
  const { requests, ask } = await project((request) =>
    request.model.includes("pro") ? { fail: "quota" } : "Here.",
  );
  const { status, stdout } = await ask("where?");
  expect([status, stdout]).toEqual([
    1,
    expect.stringMatching(/^## flash\n\nHere\..*## pro failed\n\nquota_exhausted/s),
  ]);
  expect(requests.filter(({ model }) => !model.includes("pro"))).toHaveLength(1);
});

test("the answers stand if the comparison fails", async () => {
  const { ask } = await project((request) => (isComparison(request) ? { fail: "bad-key" } : "Here."));
  const { status, json } = await ask("where?", "--json");
  expect([status, json.answers.length, json.comparison]).toEqual([0, 2, null]);
  expect(json.notices.join()).toContain("The answers were not compared.");
});

test("nothing is sent unless all fit the limit together", async () => {
  const { host, requests, ask } = await project(opinion, { "a.ts": "word ".repeat(80_000) });
  const { cost } = (await gravlock(host, ["ask", "@a.ts", "--model", "pro", "--dry-run", "--json"])).json;
  const { json } = await ask("@a.ts", "--max-cost", String(cost * 1.05), "--json");
  expect([json.error.code, requests]).toEqual(["limit_reached", []]);
});

test.each(["--session=1", "--continue", "--change-mode", "--dry-run", "--model=pro"])(
  "%s is refused",
  async (flag) => {
    const { status, stderr } = await (await project(opinion)).ask("where?", flag);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/^invalid_usage: .*models/)]);
  },
);
