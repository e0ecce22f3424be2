import { expect, test } from "vitest";
import { sha256 } from "../../src/core/digest.ts";
import { testGate } from "../support/gate.ts";
import { project } from "./project.ts";

const PLOT = "iVBORw0KGgo+/".repeat(40_000);
const code = (source, ...outputs) => ({ cell_type: "code", execution_count: 7, source, outputs });
const notebook = (...cells) =>
  JSON.stringify({ cells, metadata: { language_info: { name: "python" } }, nbformat: 4 }, null, 1);
const PLOTTED = notebook(
  { cell_type: "markdown", source: "# Sales", attachments: { "a.png": { "image/png": PLOT } } },
  code(
    ["import x\n", 'plot("q1")'],
    { output_type: "stream", text: ["one\n", "two\n"] },
    { output_type: "display_data", data: { "image/png": PLOT, "text/plain": ["<Figure>"] } },
    { output_type: "error", ename: "E", evalue: "no", traceback: ["\u001b[31mE\u001b[0m: no"] },
  ),
);
const sent = (json, prompt = "@a.ipynb", request = {}) => project({ "a.ipynb": json }).pack(prompt, request);

test.each([
  ["as Jupyter saves it", PLOTTED],
  ["with a BOM and CRLF", `\ufeff${PLOTTED.replaceAll("\n", "\r\n")}`],
  ["in UTF-16", Buffer.from(`\ufeff${PLOTTED}`, "utf16le")],
])("a notebook %s goes as its cells, which alone count toward the limit", async (_, json) => {
  const { text, notices } = await sent(json, "@a.ipynb", { maxBytes: 1000 });
  expect(
    text,
  ).toContain(`notebook in python. The file itself is JSON, with other lines: cite a cell by its number, and read the file before you edit it.]

[cell 1: markdown]
# Sales
[attachment a.png left out]

[cell 2: code, run as In 7]
import x
plot("q1")
[output]
one
two
<Figure>
[image/png left out]
E: no
</file`);
  expect(notices).toContainEqual(expect.stringMatching(/images.*left out.*a\.ipynb/));
});

test("a long output keeps its start and its end, and no part of a secret", async () => {
  const token = `ghp_${"a1B2c3".repeat(6)}`;
  const log = ["first\n", `${"x ".repeat(985)}${token}\n`, "epoch\n".repeat(50_000), `last ${token}\n`];
  const { text } = await sent(notebook(code("train()", { output_type: "stream", text: log })));
  expect(text).toMatch(/first\n.*\[[\d,]+ characters left out\].*last \[gravlock-redacted/s);
  expect([text.length < 5000, text.includes("ghp_")]).toEqual([true, false]);
});

test.each([
  ["for edits", PLOTTED, "@a.ipynb", { forEdits: true }],
  ["for a range", PLOTTED, "@a.ipynb:1-", {}],
  ["when it is broken", `<<<<<<< HEAD\n${PLOTTED}`, "@a.ipynb", {}],
])("a notebook keeps its own lines, less its images, %s", async (_, json, prompt, request) => {
  const { text } = await sent(json, prompt, request);
  expect(text).toContain(json.replaceAll(PLOT, "[gravlock-redacted:base64]"));
});

test("a model reads a notebook without its images, and can edit it but not write it back so", async () => {
  const { handle, replace, write, finish } = await testGate({ files: { "a.ipynb": PLOTTED } });
  const { content } = (await handle("view_file", { AbsolutePath: "a.ipynb" })).result;
  expect(content).toBe(PLOTTED.replaceAll(PLOT, "[gravlock-redacted:base64]"));
  const found = await handle("grep_search", { SearchPath: ".", Query: "image/png" });
  expect(JSON.stringify(found.result)).toMatch(/^(?!.*iVBOR).*gravlock-redacted:base64/);
  expect((await write("a.ipynb", content)).code).toBe("redacted_content");
  await replace("a.ipynb", String.raw`plot(\"q1\")`, String.raw`plot(\"q2\")`);
  expect((await finish()).files).toMatchObject([{ after: sha256(PLOTTED.replace("q1", "q2")) }]);
});
