import { appendFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { MIB } from "../../src/core/limits.ts";
import { startAgy } from "../stand-ins/agy/index.ts";
import { startGeminiApi } from "../stand-ins/gemini-api/index.ts";
import { inOrder } from "../stand-ins/model.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { testHost, writeFiles } from "../support/machine.ts";
import { idIn } from "../support/product.ts";

const SCHEMA = {
  type: "object",
  properties: { tags: { type: "array", items: { type: "string", minLength: 2 }, uniqueItems: true } },
  required: ["tags"],
  additionalProperties: false,
};
const FILES = {
  "a.js": "export const a = 1;\n",
  "tags.json": JSON.stringify(SCHEMA),
  "clip.MP4": "\0frames",
};

async function project(model, { files = {}, config = undefined, env = {}, ...options } = {}) {
  const google = await startGeminiApi(typeof model === "function" ? model : () => model, options);
  onTestFinished(() => google.close());
  const host = testHost({ files: { ...FILES, ...files }, config, env: { ...google.env, ...env } });
  const sent = () => google.received.map(({ body }) => body).filter((body) => body.model);
  return { google, host, sent, ask: (...args) => gravlock(host, ["ask", ...args]) };
}

describe("--search", () => {
  const answer = "Café prices rose. Tea 茶 did not.";
  const searching = inOrder(
    { call: { name: "google_search", args: { queries: ["café prices", "tea & milk"] } } },
    { call: { name: "url_context", args: { urls: ["https://a.example/", "https://paid.example/"] } } },
    answer,
  );
  const web = {
    pages: { "https://paid.example/": "paywall" },
    citations: [
      { words: "Café prices rose.", url: "https://a.example/", title: "A\nnews" },
      { words: "Tea 茶 did not.", url: "https://a.example/", title: "A\nnews" },
    ],
  };

  test("lists sources and searches under the answer, and names a page that could not be read", async () => {
    const { ask } = await project(searching, web);
    const { stdout, stderr } = await ask("--search", "What rose?");
    expect(stdout.split("\n")).toEqual([
      answer,
      "",
      "Sources:",
      String.raw`- A\x0anews: https://a.example/`,
      "Google Search suggestions:",
      "- café prices: https://www.google.com/search?q=caf%C3%A9+prices",
      "- tea & milk: https://www.google.com/search?q=tea+%26+milk",
      "",
    ]);
    expect(stderr).toContain("could not read https://paid.example/ (paywall).");
    expect((await ask("--search", "--json", "What rose?")).json).toMatchObject({
      usage: { searches: 2 },
      web: {
        sources: [{ url: "https://a.example/", passages: ["Café prices rose.", "Tea 茶 did not."] }],
        suggestionsHtml: [expect.stringContaining("<div")],
      },
    });
  });

  test.each([
    [false, ["google_search"]],
    [true, ["google_search", "url_context"]],
  ])("with openUrls %s, a model that has something to carry out gets %j", async (openUrls, tools) => {
    const { ask, host, google } = await project("Yes.", { config: { openUrls } });
    const { stderr } = await ask("--search", "Is @a.js like https://a.example/ ?");
    expect(stderr.includes("not open URLs")).toBe(!openUrls);
    await ask("--search", "--continue", "And now?");
    await gravlock(host, ["ask", "--search", "And this?"], { input: "piped" });
    await (await connect(host)).call("ask-gemini", { prompt: "Read https://a.example/", search: true });
    expect(google.requests.map((request) => request.tools)).toEqual(Array(4).fill(tools));
  });
});

describe("--schema", () => {
  const [valid, invalid] = ['{"tags": ["ab"]}', '{"tags": ["a", "a"], "more": 1}'];
  const corrects = ({ text }) => (text.includes("is not valid") ? valid : invalid);

  test("prints the JSON alone, and gives it as data", async () => {
    const { ask, host, sent } = await project(valid);
    writeFiles(host.home, { "s.json": Buffer.from(`\ufeff${JSON.stringify(SCHEMA)}\r\n`, "utf16le") });
    expect(await ask("--schema", "~/s.json", "Tag @a.js")).toMatchObject({ status: 0, stdout: `${valid}\n` });
    expect(sent()[0].response_format.schema).toEqual(SCHEMA);
    expect((await ask("--schema", "tags.json", "--json", "Tag it")).json.data).toEqual({ tags: ["ab"] });
    const { text } = await (await connect(host)).call("ask-gemini", {
      prompt: "Tag it",
      schema: "tags.json",
    });
    expect(text.split("\n")[0]).toBe(valid);
  });

  test.each([true, false])("has an invalid answer corrected once, with store %s", async (store) => {
    const { ask, google } = await project(corrects, { config: { store } });
    expect(await ask("--schema", "tags.json", "Tag @a.js")).toMatchObject({
      status: 0,
      stdout: `${valid}\n`,
    });
    const { text, history } = google.requests[1];
    expect(text).toMatch(/additional properties \("more"\).*\/tags\/0 must NOT have fewer.*duplicate items/);
    expect([...history, text].filter((message) => message.includes("export const a"))).toHaveLength(1);
  });

  test.each([
    [SCHEMA, invalid, "duplicate items"],
    [SCHEMA, "Here it is: {}", "not one JSON value"],
    [{ required: ["constructor"] }, "{}", "required property 'constructor'"],
    [{ type: "string", format: "date" }, '"2027-02-30"', 'format "date"'],
    [{ not: { const: { a: 1 } } }, '{"a": 1}', "must NOT be valid"],
    [
      { $schema: "http://json-schema.org/draft-07/schema#", items: [{ type: "null" }] },
      "[1]",
      "/0 must be null",
    ],
  ])("fails with the faults when %j is not met by %s", async (schema, answer, fault) => {
    const { ask, google } = await project(answer, { files: { "s.json": JSON.stringify(schema) } });
    const ending = await ask("--schema", "s.json", "Go");
    expect(ending).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(fault) });
    expect(google.requests).toHaveLength(2);
  });

  test.each([
    ['{"minLenght": 2}', "minLenght"],
    ['{"format": "colour"}', "colour"],
    ['{"$ref": "other.json"}', "other.json"],
    ['{"$async": true, "type": "null"}', "$async"],
    ["[]", "is an object"],
    ["", "empty"],
  ])("refuses the schema %j before sending", async (schema, words) => {
    const { ask, google } = await project("1", { files: { "s.json": schema } });
    expect((await ask("--schema", "s.json", "Go")).stderr).toContain(words);
    expect(google.received).toEqual([]);
  });

  test("keeps an answer that there is no money left to correct", async () => {
    const { ask } = await project(JSON.stringify({ tags: Array(5000).fill("word") }));
    const { json } = await ask("--schema", "tags.json", "--max-cost", "0.01", "--json", "Go");
    expect(json.error).toMatchObject({
      code: "limit_reached",
      partialText: expect.stringMatching(/^{"tags"/),
    });
  });

  test("lets a calling model name only what it could attach", async () => {
    const { host, google } = await project(valid, { files: { ".env": FILES["tags.json"] } });
    writeFiles(host.home, { "s.json": FILES["tags.json"] });
    const { call } = await connect(host);
    const codeFor = async (schema) =>
      (await call("ask-gemini", { prompt: "Go", schema })).text.match(/code: (\w+)/)?.[1];
    expect(await codeFor("../home/s.json")).toBe("outside_workspace");
    expect(await codeFor(".env")).toBe("invalid_input");
    expect(await codeFor(".")).toBe("invalid_input");
    expect(google.received).toEqual([]);
  });
});

describe("video, audio and Office files", () => {
  const files = { "plan.docx": "PK\x03\x04\0", "lfs.mp3": "version 1\n" };

  test("go only by their own paths, with a notice, and leave a session where it was", async () => {
    const { ask, google } = await project("Yes.", { files });
    const { stderr } = await ask("@. @*.docx Why?");
    expect(stderr).toMatch(/clip\.MP4, plan\.docx\. Video, audio and Office files go only/);
    expect((await ask("--continue", "@clip.MP4 @plan.docx @lfs.mp3 And?")).stderr).toMatch(
      /Not scanned for secrets.*: clip\.MP4, plan\.docx\./,
    );
    expect((await ask("--session", idIn(stderr, "session"), "@clip.MP4 So?")).status).toBe(0);
    expect(google.requests.map(({ media, history }) => [media.length, history.length])).toEqual([
      [0, 0],
      [2, 1],
      [1, 1],
    ]);
    expect(google.files.size).toBe(0);
  });

  test.each([[["@clip.MP4 Why?"]], [["Why?", "--models", "pro,flash"]]])(
    "--continue does not reach back past %j",
    async (args) => {
      const { ask } = await project("Yes.");
      const session = idIn((await ask("Something else")).stderr, "session");
      await ask(...args);
      expect((await ask("--continue", "And?")).stderr).toMatch(
        new RegExp(`^unknown_session: .*--session.*${session}`, "s"),
      );
      await ask("--session", session, "Back to that");
      expect((await ask("--continue", "And?")).status).toBe(0);
    },
  );

  test("may be larger than any text, up to the backend's limit", async () => {
    const { ask, host, google } = await project("Yes.");
    truncateSync(join(host.cwd, "clip.MP4"), 2000 * MIB);
    expect((await ask("@clip.MP4 Why?")).stderr).toMatch(/too_large: The media come to/);
    expect(google.received).toEqual([]);
  });

  test("are not sent if they change meanwhile", async () => {
    const intercept = () => appendFileSync(join(host.cwd, "clip.MP4"), "more");
    const { ask, host, google } = await project("Yes.", { intercept });
    expect((await ask("@clip.MP4 Why?")).stderr).toContain("clip.MP4 changed while it was being sent");
    expect([google.requests, google.files.size]).toEqual([[], 0]);
  });
});

describe("what a backend lacks", () => {
  const NEEDS = [["--search"], ["--schema", "tags.json"], ["--thinking", "low"], ["--files", "clip.MP4"]];

  test.each(NEEDS.map((flags) => [flags]))("%j is refused there, and a fallback keeps it", async (flags) => {
    const { ask, google, sent } = await project('{"tags": []}');
    expect((await ask("--backend", "agent", ...flags, "Why?")).stderr).toMatch(
      /unsupported: agent .*--backend api/,
    );
    expect(google.received).toEqual([]);
    expect((await ask("--backend", "agent,api", ...flags, "Why?")).stderr).toContain("Fell back to api");
    expect(JSON.stringify(sent())).toMatch(/google_search|response_format|"thinking_level":"low"|"video"/);
  });

  test.each([[["--thinking", "minimal"]], [["--model", "gemini-4-argon-xhigh"]]])(
    "the level in %j is refused",
    async (flags) => {
      const { ask, google } = await project("Yes.");
      expect((await ask(...flags, "Why?")).stderr).toMatch(
        /has no thinking level.*Choose one of low, medium, high/,
      );
      expect(google.received).toEqual([]);
    },
  );

  test.each([[["--model", "pro-low"]], [["--model", "pro-high", "--thinking", "low"]]])(
    "Flash keeps the level in %j",
    async (flags) => {
      const { ask, sent } = await project(({ model }) =>
        model.includes("pro") ? { fail: "quota" } : "Yes.",
      );
      await ask(...flags, "Why?");
      expect(sent().map((body) => body.generation_config.thinking_level)).toEqual(["low", "low"]);
    },
  );

  test("agy takes a level as its effort", async () => {
    const host = testHost();
    const agy = await startAgy(({ model }) => model, { home: host.home });
    onTestFinished(() => agy.close());
    const args = ["ask", "--model", "flash", "--thinking", "low", "Why?"];
    expect((await gravlock(host, args, { env: agy.env })).stdout).toBe("gemini-4-hydrogen-low\n");
  });
});
