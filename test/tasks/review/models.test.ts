import { expect, test } from "vitest";
import { mergeFindings } from "../../../src/tasks/review/merge.ts";
import { connect } from "../../support/in-process.ts";
import { finding, ONE_EDIT, reply, repository } from "./repository.ts";

const NAN = "A quantity of NaN now passes the guard and gives a wrong price.";
const ALSO_NAN = "NaN passes this guard, so the price is wrong.";
const LOGGED = "The quantity is written to the log with the customer's address.";

test("models review side by side, and a finding says who found it", async () => {
  const arrived = [];
  const { host } = await repository({
    ...ONE_EDIT,
    async model({ model }) {
      await new Promise((resolve) => {
        if (arrived.push(resolve) === 2) for (const go of arrived) go();
      });
      return model.includes("flash")
        ? reply(
            finding({ problem: ALSO_NAN, severity: "low" }),
            finding({ problem: LOGGED, severity: "low" }),
          )
        : reply(finding({ problem: NAN }));
    },
  });
  const { text } = await (await connect(host)).call("review", { models: "pro, flash" });
  expect(text).toContain("Reviewed 1 file: 2 findings (1 high, 1 low).");
  expect(text).toContain(`[high] a.ts:1 (found by pro, flash)\n  ${NAN}\n  flash: ${ALSO_NAN}\n`);
  expect(text).toContain(`[low] a.ts:1 (found by flash)\n  ${LOGGED}\n`);
});

test("a model that fails is named, none stands in for it, and the rest counts", async () => {
  const model = ({ model }) => (model.includes("flash") ? reply(finding()) : { fail: "quota" });
  const { review } = await repository({ ...ONE_EDIT, model });
  const { json, status } = await review("--models", "pro,flash", "--json");
  expect(status).toBe(1);
  expect(json).toMatchObject({
    complete: false,
    reviewed: ["a.ts"],
    findings: [{ foundBy: [{ model: "flash" }] }],
    failures: [{ model: "pro", code: "quota_exhausted" }],
  });
  expect((await review("--models", "pro,flash")).stdout).toMatch(/^This review is INCOMPLETE: pro failed\./);
});

test("a bad list of models is refused before anything is sent", async () => {
  const { review, requests } = await repository(ONE_EDIT);
  for (const args of [["pro,pro"], ["pro,,flash"], ["a,b,c,d,e,f,g,h,i"], ["pro,flash", "--model", "pro"]])
    expect((await review("--models", ...args)).status).toBe(2);
  expect((await review("--models", "pro,flash", "--backend", "agent", "--json")).json.error.code).toBe(
    "unsupported",
  );
  expect(requests).toEqual([]);
});

test.each([
  [{}, 1],
  [{ startLine: 2, endLine: 2 }, 2],
  [{ removed: true }, 2],
  [{ file: "b.ts" }, 2],
  [{ problem: LOGGED }, 2],
  [{ foundBy: [{ model: "a" }] }, 2],
])("a second finding that differs by %j leaves %i", (fields, length) => {
  const first = finding({ problem: NAN, removed: false, foundBy: [{ model: "a" }] });
  const second = { ...first, problem: ALSO_NAN, foundBy: [{ model: "b" }], ...fields };
  expect(mergeFindings([first, second])).toHaveLength(length);
});

test("--dry-run prints the very message, and sends nothing", async () => {
  const { review, requests, host } = await repository(ONE_EDIT);
  const [dry, { json }] = [
    await review("--dry-run"),
    await review("--dry-run", "--models", "pro,flash", "--json"),
  ];
  expect(requests).toEqual([]);
  expect(dry.stderr).toMatch(/1 part to api:.*tokens and \$0\.00/);
  expect(json).toMatchObject({ parts: 1, messages: [{ files: ["a.ts"] }, { files: ["a.ts"] }] });
  await review();
  expect(dry.stdout).toBe(requests[0].text);

  Object.assign(host.env, { GRAVLOCK_BACKEND: undefined, GEMINI_API_KEY: undefined });
  expect(await review("--dry-run")).toMatchObject({ status: 0, stdout: dry.stdout });
});

test("--max-cost holds for all the models together, before anything is sent", async () => {
  const { review, requests } = await repository({ changed: { a: `${"x ".repeat(50)}\n`.repeat(1000) } });
  const models = ["--models", "gemini-4-carbon,gemini-4-argon", "--json"];
  const { cost, messages } = (await review(...models, "--dry-run")).json;
  expect(cost).toBeCloseTo((2 * messages[0].tokens * 4) / 1e6);
  const limit = ["--max-cost", `${0.75 * cost}`];
  expect((await review(...models, ...limit, "--dry-run")).json.notices).toEqual([
    expect.stringContaining("would be refused"),
  ]);
  expect((await review(...models, ...limit)).json.error.code).toBe("limit_reached");
  expect(requests).toEqual([]);
});
