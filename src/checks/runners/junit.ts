import { posix } from "node:path";
import { z } from "zod";
import { GravlockError, messageOf } from "../../core/errors.ts";
import { decodeText } from "../../core/text.ts";
import { excerpt } from "../../core/wording.ts";
import { confine } from "../../workspace/confine.ts";
import { compileGlob } from "../../workspace/glob.ts";
import { readRegularFile, readStart } from "../../workspace/read-file.ts";
import { removeFile } from "../../workspace/remove-file.ts";
import { isFolder, statsAt } from "../../workspace/stats.ts";
import type { TestResult, TestResults } from "../check-run.ts";
import { filesUnder } from "./files.ts";
import { BETWEEN_NAMES, MAX_REPORT_BYTES } from "./journals.ts";

const MAX_DEPTH = 64;
const ENTITIES: Record<string, string> = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" };

const Text = z.string().transform(unescaped).optional();
/** The parser gives an element that has no attributes as its text. */
const element = <T extends z.ZodType>(schema: T) =>
  z
    .array(z.preprocess((value) => (typeof value === "string" ? { "#text": value } : value), schema))
    .default([]);
const Note = element(z.object({ "@message": Text, "#text": Text }));
const Case = z.object({
  "@name": Text,
  "@classname": Text,
  "@file": Text,
  "@status": Text,
  failure: Note,
  error: Note,
  skipped: Note,
});
const Suite = z.object({
  "@name": Text,
  "@file": Text,
  error: Note,
  testcase: element(Case),
  testsuite: z.array(z.unknown()).default([]),
  testsuites: z.array(z.unknown()).default([]),
});

/** Removes the reports of an earlier run, and gives the function that reads this run's. */
export function watchJunit(root: string, name: string): () => Promise<TestResults> {
  for (const file of reportsAt(root, name)) removeFile(confine(root, file).absolute);
  return async () => {
    const results: TestResults = { runners: ["JUnit XML"], tests: [], crashes: [] };
    let [reading, room] = [name, MAX_REPORT_BYTES];
    try {
      const files = reportsAt(root, name);
      if (files.length === 0)
        results.crashes.push({ message: `The check wrote no JUnit report at ${name}.` });
      for (reading of files) {
        const bytes = readRegularFile(confine(root, reading), room);
        room -= bytes.length;
        collect(await parse(bytes), [], undefined, results);
      }
    } catch (error) {
      const reason = error instanceof z.ZodError ? "It is not JUnit XML." : excerpt(messageOf(error));
      results.crashes.push({ message: `The JUnit report ${reading} cannot be read. ${reason}` });
    }
    return results;
  };
}

/** A folder or a glob may also hold other XML, which is left alone. */
function reportsAt(root: string, name: string): string[] {
  const { absolute, relative } = confine(root, name.replaceAll("\\", "/"));
  const isReport = (file: string) => /<testsuites?[\s/>]|^\s*$/.test(startOf(root, file));
  if (statsAt(absolute)?.isFile()) return [relative];
  const glob = isFolder(absolute) ? posix.join(relative, "**/*.xml") : relative;
  const [matches, steps] = [compileGlob(glob), glob.split("/")];
  const wild = steps.findIndex((step) => /[*?[{]/.test(step));
  if (wild === -1) return [];
  const fixed = `${steps.slice(0, wild).join("/")}/`.replace(/^\/$/, "");
  const files = filesUnder(root, (folder) => fixed.startsWith(`${folder}/`) || folder.startsWith(fixed));
  return files.filter((file) => matches(file) && isReport(file)).sort();
}

function startOf(root: string, file: string): string {
  return decodeText(readStart(confine(root, file), 4096))?.text ?? "binary";
}

async function parse(bytes: Buffer): Promise<unknown> {
  const { XMLParser, XMLValidator } = await import("fast-xml-parser");
  const text = decodeText(bytes)?.text.trimStart() ?? "";
  // The parser would take a report that was cut short for a whole one.
  const verdict = XMLValidator.validate(text);
  if (verdict !== true) throw unreadable(`Line ${verdict.err.line}: ${verdict.err.msg}`);
  const document = new XMLParser({
    ignoreAttributes: false,
    attributeNamePrefix: "@",
    parseTagValue: false,
    processEntities: false,
    maxNestedTags: MAX_DEPTH,
    isArray: (_name, _path, _isLeaf, isAttribute) => !isAttribute,
  }).parse(text);
  if (!document.testsuites && !document.testsuite) throw unreadable("It is not JUnit XML.");
  return document;
}

function collect(node: unknown, groups: string[], outerFile: string | undefined, results: TestResults): void {
  const suite = Suite.parse(typeof node === "string" ? {} : node);
  const file = suite["@file"] ?? outerFile;
  const names = [...groups, suite["@name"] ?? ""];
  for (const test of suite.testcase) results.tests.push(resultOf(test, names, file));
  if (suite.error.length > 0) results.crashes.push({ file, message: wordsOf(suite.error) });
  for (const inner of [...suite.testsuites, ...suite.testsuite]) collect(inner, names, file, results);
}

function resultOf(test: z.infer<typeof Case>, suites: string[], suiteFile: string | undefined): TestResult {
  const [own = "", className] = [test["@name"], test["@classname"]];
  // Suites' names may hold a time or a process id, so they serve only where the class says nothing.
  const groups = className && className !== "test" ? [className] : suites;
  const name = [...groups.filter((group) => group && !own.startsWith(group)), own].join(BETWEEN_NAMES);
  const file = test["@file"] ?? suiteFile;
  const faults = [...test.failure, ...test.error];
  if (test.skipped.length > 0 || /^(notrun|disabled|skipped)$/.test(test["@status"] ?? ""))
    if (faults.length === 0) return { name, file, status: "skipped", message: wordsOf(test.skipped) };
  return faults.length > 0
    ? { name, file, status: "failed", message: wordsOf(faults) }
    : { name, file, status: "passed" };
}

function wordsOf([note]: z.infer<typeof Note>): string {
  const [message = "", text = ""] = [note?.["@message"], note?.["#text"]];
  return excerpt(text.includes(message) ? text : `${message}\n${text}`);
}

/** XML's own five entities, and characters by number. Those that a document declares stay as they are. */
function unescaped(text: string): string {
  return text.replace(/&(?:#(\d{1,6}|x[\da-f]{1,5})|(lt|gt|amp|quot|apos));/gi, (whole, code, name) =>
    code ? String.fromCodePoint(Number(`0${code}`)) : (ENTITIES[name] ?? whole),
  );
}

function unreadable(reason: string): GravlockError {
  return new GravlockError("invalid_arguments", reason, "Name the report that the test runner writes.");
}
