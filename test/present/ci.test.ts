import fc from "fast-check";
import { marked } from "marked";
import { expect, test } from "vitest";
import { defuse } from "../../src/present/ci/defuse.ts";
import { formatter } from "../../src/present/ci/index.ts";
import { COMMAND_NAMES, commandsIn, sarifFaults } from "../stand-ins/ci.ts";

const annotation = (fields = {}) => ({
  rule: "finding",
  severity: "high",
  title: "High finding",
  message: "It is wrong.",
  path: "a.ts",
  lines: { start: 1, end: 2 },
  ...fields,
});

function write(format, annotations, { headline = "Reviewed.", notices = [] } = {}) {
  const ending = { run: "0123456789abcdef", session: undefined, notices, result: { headline, annotations } };
  return formatter("review", format, (result) => result)(ending);
}

const PIECES = [
  ...["::", "::error::", "::stop-commands::x", "##[", "##[error]", "#", "%0A", "%", ",", "]", "(", ")", ":"],
  ...["\n", "\r", "\r\n", " ", "    ", "\t", "\x85", "\xa0", "\u2028", "\x1b[0m", "\0", "a", "é", "1.", "-"],
  ...["`", "``", "```", "~~~", "\\", "<img src=x>", "<!--", "![a](b)", "[a]: b", "*", "_", "|", "===", ">"],
  ...["@name", "&#64;name", "#12", "https://example.com", "www.example.com", "/close", '"', "!"],
];
const hostile = fc.array(fc.constantFrom(...PIECES), { maxLength: 12 }).map((pieces) => pieces.join(""));
const always = (check) => fc.assert(fc.property(hostile, check), { seed: 14, numRuns: 1000 });
const everywhere = (format, text) =>
  write(format, [annotation({ message: text, quote: text, path: `a${text}` })], {
    headline: text,
    notices: [text],
  });

test.each(["::error::a", "a\n \t::add-mask::a", "a\r::error::a", "\x85::error::a", "a ##[error]b"])(
  "%j is a workflow command until it is defused",
  (text) => {
    expect(commandsIn(text)).toHaveLength(1);
    expect(commandsIn(defuse(text))).toEqual([]);
  },
);

test.each(COMMAND_NAMES)("::%s is defused in any letter case, and with properties", (name) => {
  const text = `::${name}::a\n::${name.toUpperCase()} a=b::c`;
  expect([commandsIn(text).length, commandsIn(defuse(text))]).toEqual([2, []]);
});

test("a line of code that starts with :: stays as it is in every format", () => {
  const code = "::std::move(a);\n  ::errors::raise(b);\n::new (at) T;";
  expect(defuse(code)).toBe(code);
  expect(everywhere("markdown", code).text).toContain(code);
  expect(JSON.parse(everywhere("sarif", code).text).runs[0].results[0].message.text).toBe(code);
});

test("in Markdown, a call is set as code with its brackets", () => {
  const { text } = everywhere("markdown", "Call a.check(b), not free() (as `put()` does).");
  expect(text).toContain("Call `a.check(b)`, not `free()` (as `put()` does).");
});

test("defusing leaves other text alone, and JSON its value", () => {
  const text = "std::vector<a::b> c[1];\n## [1.0.0]\n";
  expect(defuse(text)).toBe(text);
  always((text) => {
    expect(JSON.parse(defuse(JSON.stringify(text)))).toBe(text);
  });
});

test("no text starts a workflow command, in any format", () => {
  always((text) => {
    const texts = ["sarif", "gitlab", "markdown"].map((format) => everywhere(format, text).text);
    // reviewdog prints a message as it finds it.
    const { message } = JSON.parse(texts[0]).runs[0].results[0];
    expect([defuse(text), ...texts, message.text, message.markdown].flatMap(commandsIn)).toEqual([]);
    expect(commandsIn(everywhere("github", text).text)).toMatchObject([
      { name: "error", properties: { line: "1", endLine: "2", title: "High finding" } },
    ]);
  });
});

test("no text becomes HTML, an image, a link, a heading or a mention", () => {
  always((text) => {
    const html = marked.parse(everywhere("markdown", text).text, { async: false });
    const outsideCode = html.replace(/<code>.*?<\/code>/gs, "");
    expect(outsideCode.match(/<h\d>/g)).toEqual(["<h2>", "<h3>"]);
    const prose = outsideCode.replace(/<\/?(h[23]|p|pre|[uo]l|li)>|<ol start="\d+">|&quot;|&#39;/g, "");
    expect(prose).not.toMatch(/[<@#/&`]|www\./);
  });
});

test("Markdown keeps prose as prose, and code as code", () => {
  const message = 'It\'s 10% off (see `a + b`, "x.y"), says @name.\nUse <b>.';
  expect(write("markdown", [annotation({ message, quote: "a(```);" })]).text.split("\n\n")).toEqual([
    "## gravlock review",
    "Reviewed.",
    "### High finding in `a.ts:1-2`",
    'It\'s 10% off (see `a + b`, "x.y"), says `@name`.',
    "Use `<b>`.",
    "````\na(```);\n````\n",
  ]);
});

test("odd names and messages arrive whole", () => {
  const [path, message] = ["a b/c:d,e%0A#é\n.ts", "100%25\r\n, std::move"];
  const text = (format) => write(format, [annotation({ path, message })]).text;
  expect(commandsIn(text("github"))).toMatchObject([{ properties: { file: path }, message }]);
  expect(JSON.parse(text("gitlab"))[0].location.path).toBe(path);
  const log = JSON.parse(text("sarif"));
  const { uri } = log.runs[0].results[0].locations[0].physicalLocation.artifactLocation;
  expect(decodeURIComponent(new URL(uri, "file:///").pathname)).toBe(`/${path}`);
  expect(sarifFaults(log)).toEqual([]);
  log.runs[0].results[0].level = "high";
  expect(sarifFaults(log)).toHaveLength(1);
});

test("past ten of a level, the tenth counts the rest, which the log and the summary hold", () => {
  const many = (length, severity) =>
    Array.from({ length }, (_, at) => annotation({ severity, message: `Fault ${severity} ${at}.` }));
  const all = [...many(5, "critical"), ...many(7, "high"), ...many(10, "medium")];
  const { text, summary } = write("github", all);
  const messages = (level) =>
    commandsIn(text).flatMap(({ name, message }) => (name === level ? message : []));
  expect(messages("error")).toEqual([
    ...all.slice(0, 9).map(({ message }) => message),
    "3 more errors are in the log and the job's summary.",
  ]);
  expect(messages("warning")).toEqual(all.slice(12).map(({ message }) => message));
  expect(all.filter(({ message }) => !text.includes(message) || !summary.includes(message))).toEqual([]);
});

test("two summaries fit in a step's 1 MiB, and say what they leave out", () => {
  const { summary } = write("github", Array(300).fill(annotation({ message: "é".repeat(2000) })));
  expect(Buffer.byteLength(summary)).toBeLessThan(2 ** 19);
  const shown = summary.match(/^### /gm).length;
  expect(summary).toContain(`no room here for ${300 - shown} more annotations`);
});
