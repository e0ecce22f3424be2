import { rmSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { findCitations } from "../../src/tasks/ask/citations/find.ts";
import { ShownPaths } from "../../src/tasks/ask/citations/paths.ts";
import { isQuotedFrom } from "../../src/tasks/ask/citations/quotes.ts";
import { inOrder } from "../stand-ins/model.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { writeFiles } from "../support/machine.ts";
import { hostWith } from "../support/product.ts";

const CODE = `export function total(
  items: Item[],
  percent: number,
): number {
  if (percent < 0) throw new Error("bad"); // never negative
  const sum = items.reduce((all, item) => all + item.cents, 0);
  return sum - percent;
}
`;
const fenced = (code, info = "ts") => `\`\`\`${info}\n${code}\n\`\`\``;

describe("finding", () => {
  const sent = ["src/a.ts", "index.ts", "x/b.ts", "y/b.ts", "bin/node", "Makefile", "pkg/core/src/deep.ts"];
  const odd = ["my docs/the plan.md", "app/(shop)/[id]/page.tsx", "données/été.py", "lib/__init__.py"];
  const paths = new ShownPaths([...sent, ...odd], "C:\\Users\\A B\\shop");
  const find = (text, prompt = "why?") => findCitations(text, paths, prompt);
  const places = (text) =>
    find(text).found.map(
      ({ files, written, lines }) => `${files.join("|") || `?${written}`} ${lines.start}-${lines.end}`,
    );

  test.each([
    ["See src/a.ts:12.", "src/a.ts 12-12"],
    ["(`src/a.ts:12–20`)", "src/a.ts 12-20"],
    ["**a.ts:12:5**, _a.ts:3:1-9_", "src/a.ts 12-12", "src/a.ts 3-3"],
    ["[here](./src/a.ts#L12-L20) [A.ts:4]", "src/a.ts 12-20", "src/a.ts 4-4"],
    ["`a.ts`:7", "src/a.ts 7-7"],
    ["a.ts:3, 9 and 11-12.", "src/a.ts 3-3", "src/a.ts 9-9", "src/a.ts 11-12"],
    ["In a.ts:3, 200 rows and in a.ts:4, 1,000 more", "src/a.ts 3-3", "src/a.ts 4-4"],
    ["/workspace/src/a.ts:1 file:///workspace/index.ts#L2", "src/a.ts 1-1", "index.ts 2-2"],
    [String.raw`C:\Users\A B\shop\src\a.ts:1 and src\a.ts:2`, "src/a.ts 1-1", "src/a.ts 2-2"],
    ["b.ts:1 x/b.ts:2", "x/b.ts|y/b.ts 1-1", "x/b.ts 2-2"],
    ["pkg/.../deep.ts:1 core/deep.ts:2", "pkg/core/src/deep.ts 1-1", "pkg/core/src/deep.ts 2-2"],
    ["in my docs/the plan.md:2 [x](my%20docs/the%20plan.md#L3)", `${odd[0]} 2-2`, `${odd[0]} 3-3`],
    ["(app/(shop)/[id]/page.tsx:4)", `${odd[1]} 4-4`],
    [`${"été.py".normalize("NFD")}:5 见src/a.ts:6行`, `${odd[2]} 5-5`, "src/a.ts 6-6"],
    [
      String.raw`lib/\_\_init\_\_.py:1 Makefile:2 bin/node:3`,
      `${odd[3]} 1-1`,
      "Makefile 2-2",
      "bin/node 3-3",
    ],
    ["lib/index.ts:1 data.ts:2 app/[x]/no.tsx:3", "?lib/index.ts 1-1", "?data.ts 2-2", "?app/[x]/no.tsx 3-3"],
    [fenced("// gone.ts:4\nlog('other.ts:5')"), "?gone.ts 4-4"],
    ["At 12:30:05 or 2026-01-02T10:15, 16:9, 3:1, John 3:16, step:2, v1.2.3:4"],
    ["https://a.example/src/a.ts:12 http://localhost:3000/a.ts#L3 [x](https://a.example/a.ts#L1)"],
    ["localhost:3000 example.com:8080 docs.rs:443 10.0.0.1:80 [::1]:22 git@host.sh:2222 db.internal:5432"],
    ["node:20 python:3.12 library/redis:7 ghcr.io/org/app.js:2 Node.js:20 `rows[box.h:10]` this.size:0"],
  ])("%s", (text, ...expected) => expect(places(text)).toEqual(expected));

  const judged = (text, prompt = undefined) => {
    const { quotation } = find(text, prompt).found[0];
    return quotation ? isQuotedFrom(CODE, quotation) : "no quotation";
  };

  test.each([
    [true, "a.ts:7: `return sum-percent`"],
    [false, "a.ts:7: `return sum + percent`"],
    [false, "It has `const sum = 0` (`a.ts:6`)."],
    [false, "`a.ts:7` reads `return su`, so it is not right"],
    [
      true,
      `In \`a.ts:5-7\`:\n\n${fenced("5| if (percent < 0) { throw new Error('bad') }\n// ...\n7|   return sum - percent // <- here")}`,
    ],
    [true, `a.ts:1:\n${fenced("function total(items, percent) {\n  const sum = items.reduce(...)\n  …\n}")}`],
    [false, `a.ts:5:\n${fenced("if (percent <= 0) throw new Error('bad');\nreturn sum - percent;")}`],
    [false, fenced("// src/a.ts:7\nreturn 0;")],
    ["no quotation", "`applyDiscount` (a.ts:7) and a.ts:7: `round(x, 2)` is called"],
    ["no quotation", "a.ts:7: `percent > 100 || x === 1` is never tested"],
    [true, `a.ts:5 reads:\n${fenced('throw new Error("bad"); const sum')}`],
    ["no quotation", "Passing `percent = -1` (a.ts:5) throws"],
    ["no quotation", `A caller gets the sum (a.ts:7):\n${fenced("total([], 0);")}`],
    ["no quotation", "Use `return 0;` at a.ts:7"],
    ["no quotation", `Change a.ts:7 to:\n${fenced("return 0;")}`],
    ["no quotation", `## Suggested fix\nIt is short.\nVery.\n\n\`a.ts:7\`:\n${fenced("return 0;")}`],
    ["no quotation", `A guard would help.\n${fenced("// a.ts:7\nreturn 0;")}`],
    ["no quotation", `a.ts:7:\n${fenced("- return sum;\n+ return 0;", "")}`],
    ["no quotation", `a.ts:7:\n${fenced("npm test", "sh")}`],
    ["no quotation", `a.ts:7 and b.ts:1:\n${fenced("return 0;")}`],
  ])("%s: %j", (expected, text) => expect(judged(text)).toBe(expected));

  test("takes code for new where the question asks for some", () => {
    expect(judged(`a.ts:7:\n${fenced("return 0;")}`, "Fix it")).toBe("no quotation");
  });

  test("stops at its limits", () => {
    expect(find("a.ts:1 ".repeat(3000))).toMatchObject({ found: { length: 2000 }, isCut: true });
    expect(find(`${"a/".repeat(500_000)} a.ts:1`)).toEqual({ found: [], isCut: true });
  });
});

async function project(files, ...moves) {
  const script = { model: inOrder(...moves) };
  const { host, requests } = await hostWith("api", (request) => script.model(request), { files });
  const ask = async (...args) => (await gravlock(host, ["ask", "--json", ...args])).json;
  const says = (...moves) => Object.assign(script, { model: inOrder(...moves) });
  return { host, requests, ask, says };
}
const statuses = ({ citations }) =>
  citations.map(({ path, startLine, status }) => `${path}:${startLine} ${status}`);

describe("checking", () => {
  test("marks and counts the false ones, and tells no hidden file from a missing one", async () => {
    const files = { "src/a.ts": CODE, "b.ts": CODE, "hidden.ts": CODE, ".gravlockignore": "hidden.ts" };
    const answer =
      "`a.ts:7`, [a.ts:9](src/a.ts#L9), b.ts:2, b.ts:6, hidden.ts:1 and gone.ts:1.\na.ts:7: `return 0;`";
    const { host, ask } = await project(files, answer);
    const json = await ask("@src @b.ts:1-3 why?");
    expect(statuses(json)).toEqual([
      "src/a.ts:7 found",
      "src/a.ts:9 no_such_line",
      "b.ts:2 found",
      "b.ts:6 no_such_line",
      "hidden.ts:1 no_such_file",
      "gone.ts:1 no_such_file",
      "src/a.ts:7 quote_not_found",
    ]);
    const [line, file] = ["[⚠ line not sent or read]", "[⚠ file not sent or read]"];
    const text = `\`a.ts:7\`, [a.ts:9](src/a.ts#L9) ${line}, b.ts:2, b.ts:6 ${line}, hidden.ts:1 ${file} and gone.ts:1 ${file}.\na.ts:7 [⚠ quote not found there]: \`return 0;\``;
    expect(json).toMatchObject({
      text,
      unmarked: answer,
      notices: [expect.stringMatching(/^5 of 7 citations/)],
    });
    const { call } = await connect(host);
    expect((await call("ask-gemini", { prompt: "@src @b.ts:1-3 why?" })).text).toContain(text);
  });

  test("lists the false ones after an answer that a terminal has shown", async () => {
    const { host } = await project({ "a.ts": CODE }, "See a.ts:1 and a.ts:9.");
    // The command's streams are of this class.
    Reflect.set(PassThrough.prototype, "isTTY", true);
    onTestFinished(() => void Reflect.deleteProperty(PassThrough.prototype, "isTTY"));
    expect((await gravlock(host, ["ask", "@a.ts why?"])).stdout).toBe(
      "See a.ts:1 and a.ts:9.\n\nCitations that did not hold:\n- a.ts:9 (line not sent or read)\n",
    );
  });

  test("leaves alone what the user's own trace, log or diff names", async () => {
    const { host } = await project(
      { "run.log": 'File "/srv/job.py", line 8' },
      "app.js:31 job.py:8 new.ts:2 app.js:32",
    );
    const input = "at f (/srv/app.js:31:7)\n+++ b/src/new.ts\n@@ -0,0 +1,2 @@\n";
    const { json } = await gravlock(host, ["ask", "--json", "@run.log why?"], { input });
    expect(statuses(json)).toEqual(["app.js:32 no_such_file"]);
  });

  test("numbers what the model reads, and remembers it and the attachments as they were", async () => {
    const { host, requests, ask, says } = await project(
      { "a.ts": CODE, "b.ts": CODE, "c.ts": "one\r\nneedle();\r\nthree\r\n", "d.ts": CODE, "e.ts": CODE },
      {
        call: {
          name: "local_view_file",
          args: { AbsolutePath: "/workspace/b.ts", StartLine: 6, EndLine: 7 },
        },
      },
      {
        call: {
          name: "local_grep_search",
          args: { SearchPath: "/workspace", Query: "needle", MatchPerLine: true },
        },
      },
      () => {
        writeFiles(host.cwd, { "a.ts": "return 0;\n" });
        return "a.ts:7: `return sum - percent;` b.ts:7 b.ts:2 c.ts:2 c.ts:3\na.ts:1: `return 0;`";
      },
    );
    expect(statuses(await ask("@a.ts @d.ts @e.ts why?"))).toEqual([
      "a.ts:7 found",
      "b.ts:7 found",
      "b.ts:2 no_such_line",
      "c.ts:2 found",
      "c.ts:3 no_such_line",
      "a.ts:1 quote_not_found",
    ]);
    expect(requests.at(-1).results[0].output).toContain("7|   return sum - percent;");

    writeFiles(host.cwd, { ".gravlockignore": "e.ts" });
    says(
      `${["a.ts:7", "b.ts:7", "c.ts:2", "d.ts:7", "e.ts:7"].map((at) => `${at}: \`return 1;\``).join("\n")} a.ts:9`,
    );
    const later = await ask("--continue", "and?");
    expect(later.citations.map(({ status }) => status).join(" ")).toBe(
      "found quote_not_found quote_not_found quote_not_found found no_such_line",
    );
    expect(later.notices[1]).toMatch(/^Quotations not checked.*: a\.ts:7, e\.ts:7\.$/);
  });

  test("calls nothing false after a turn that kept no record, whose own reads are not numbered", async () => {
    const view = { call: { name: "local_view_file", args: { AbsolutePath: "/workspace/a.ts" } } };
    const { requests, ask, says } = await project({ "a.ts": CODE }, view, "Nothing to edit.");
    await ask("--change-mode", "edit");
    expect(requests.at(-1).results[0].output).toMatch(/\\n {2}return sum/);
    says("a.ts:7");
    expect(await ask("--continue", "where?")).toMatchObject({
      text: "a.ts:7",
      citations: [],
      notices: [expect.stringMatching(/^Citations not checked, since .*a\.ts:7/)],
    });
  });

  test("goes by the parts that were answered", async () => {
    const long = `${CODE}${`${"words ".repeat(99)}\n`.repeat(750)}`;
    const files = Object.fromEntries([..."abcdefg"].map((name) => [`${name}.ts`, long]));
    const { host, ask } = await project(files, ({ text }) => {
      if (text.includes('path="c.ts"')) return { say: "So", fail: "broken-stream" };
      if (text.includes("you have one of them")) return "notes";
      rmSync(join(host.cwd, "g.ts"));
      return "g.ts:758 g.ts:759 c.ts:1\nb.ts:7: `return 0;`";
    });
    expect(statuses(await ask("@. why?"))).toEqual([
      "g.ts:758 found",
      "g.ts:759 no_such_line",
      "c.ts:1 no_such_file",
      "b.ts:7 quote_not_found",
    ]);
  });

  test("only lists them for JSON and for a grounded answer", async () => {
    const answer = JSON.stringify({ at: "see\na.ts:99" });
    const { ask, says } = await project({ "a.ts": CODE, "s.json": '{"type":"object"}' }, answer);
    const citations = [{ path: "a.ts", startLine: 99, endLine: 99, status: "no_such_line" }];
    expect(await ask("--schema", "s.json", "@a.ts why?")).toMatchObject({ text: answer, citations });
    says({ call: { name: "google_search", args: { queries: ["why"] } } }, "a.ts:99");
    expect(await ask("--search", "@a.ts why?")).toMatchObject({ text: "a.ts:99", citations });
  });
});

test("a line of a notebook's cells does not pass for a line of its file", async () => {
  const files = { "a.ipynb": JSON.stringify({ cells: [{ cell_type: "code", source: "x = 1" }] }, null, 1) };
  const { host } = await hostWith("api", () => "See a.ipynb:4.", { files });
  expect((await gravlock(host, ["ask", "@a.ipynb where?"])).stderr).toContain("not of its file: a.ipynb:4.");
  expect((await gravlock(host, ["ask", "@a.ipynb:1- where?"])).stderr).not.toContain("not of its file");
});
