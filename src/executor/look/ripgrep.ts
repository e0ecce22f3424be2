import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SearchAction } from "../../core/actions.ts";
import { GravlockError, messageOf } from "../../core/errors.ts";
import { excerpt } from "../../core/wording.ts";
import type { Launch } from "../../system/child.ts";
import { childEnvironment } from "../../system/environment.ts";
import { capture, readLines } from "../../system/output.ts";
import { type System, stopOnAbort } from "../../system/system.ts";
import { flatten } from "../lines.ts";
import type { FileView, LookScope } from "./scope.ts";

export interface SearchedFile extends FileView {
  path: string;
}

export interface SearchHit {
  file: SearchedFile;
  /** The line's number, or how many lines match when counts were asked for. */
  number: number;
  /** In bytes, from 1. */
  column: number;
  /** The start of the matched text, when only that was asked for. */
  text: string;
}

export const MAX_LINE_CHARS = 500;
const MAX_RECORD_CHARS = 16_000;
const RECORD = /^([^\0]*)\0(\d+)(?::(\d+):(.*))?$/s;

const FORMAT = ["--threads=1", "--with-filename", "--no-heading", "--null", "--no-messages"];
// The text is known to be UTF-8 already, so ripgrep is not to judge it again.
const INPUT = ["--text", "--encoding=none"];
const LINES = ["--line-number", "--column", `--max-columns=${MAX_LINE_CHARS}`, "--max-columns-preview"];
const OUTPUTS = {
  lines: LINES,
  files: LINES,
  counts: ["--count"],
  "matched-text": [...LINES, "--only-matching"],
};

/**
 * Has ripgrep, whose matching takes linear time, search what the model may see. A file that differs from its view
 * is searched in a copy: if the real one took any part, whether a guess matched would give its secret away.
 */
export async function* hitsIn(
  files: SearchedFile[],
  action: SearchAction,
  scope: LookScope,
): AsyncGenerator<SearchHit> {
  const { system, root, signal } = scope;
  const multiline = action.multiline || action.query.includes("\n");
  const copies = system.scratch("search");
  try {
    const byPlace = new Map(
      files.map((file, at) => [placeOf(file, multiline, join(copies.path, `${at}`)), file]),
    );
    // With no file, ripgrep still runs on its empty stdin, so that a bad expression is always reported.
    const places = files.length > 0 ? [...byPlace.keys()] : ["-"];
    const child = await system.start(
      await ripgrepLaunch(system, root, [...flagsOf(action, multiline), "--", ...places]),
    );
    const forget = stopOnAbort(child, signal);
    const stderr = capture(child.stderr, MAX_RECORD_CHARS, "head");
    child.stdin.end();
    try {
      for await (const record of readLines(child.stdout, MAX_RECORD_CHARS)) {
        const [, place = "", number, column = 1, text = ""] = RECORD.exec(record.text) ?? [];
        const file = byPlace.get(place);
        if (file) yield { file, number: Number(number), column: Number(column), text };
      }
      const { code } = await child.exited;
      signal?.throwIfAborted();
      if (code !== 0 && code !== 1) throw failure((await stderr).text);
    } finally {
      forget();
      await child.stop();
    }
  } finally {
    await copies.remove();
  }
}

/** The globs of one of ripgrep's file types, such as `ts`. */
export async function globsOfType(type: string, { system, root, signal }: LookScope): Promise<string[]> {
  const { stdout } = await system.run(await ripgrepLaunch(system, root, ["--type-list"]), { signal });
  const line = stdout.text.split(/\r?\n/).find((each) => each.startsWith(`${type}: `));
  if (line) return line.slice(type.length + 2).split(", ");
  const remedy = "Use one such as ts, py, go or rust, or give a glob.";
  throw new GravlockError("invalid_arguments", `ripgrep has no file type called "${type}".`, remedy);
}

function placeOf(file: SearchedFile, multiline: boolean, copy: string): string {
  const text = multiline ? flatten(file.byteString) : file.byteString;
  if (file.isVerbatim && text.length === file.byteString.length && !file.path.includes("\n"))
    return `./${file.path}`;
  writeFileSync(copy, text, "latin1");
  return copy;
}

function flagsOf(action: SearchAction, multiline: boolean): string[] {
  const perFile = action.output === "files" ? 1 : action.maxMatchesPerFile;
  return [
    ...FORMAT,
    ...INPUT,
    ...OUTPUTS[action.output ?? "lines"],
    ...(multiline ? ["--multiline"] : ["--crlf"]),
    ...(action.multiline ? ["--multiline-dotall"] : []),
    ...(action.regex ? [] : ["--fixed-strings"]),
    ...(action.ignoreCase ? ["--ignore-case"] : []),
    ...(perFile === undefined ? [] : [`--max-count=${perFile}`]),
    "--regexp",
    flatten(action.query),
  ];
}

// With --no-messages, ripgrep has words only for a query that it cannot compile.
function failure(stderr: string): GravlockError {
  if (stderr === "") {
    const reason = "The search broke off: a file changed under it, or ripgrep was ended.";
    return new GravlockError("io_error", reason, "Search again.");
  }
  const [complaint = ""] = stderr.replace(/^rg: /, "").split(/\n\n(?=Consider)/);
  const remedy = "Correct it, or search for literal text. Look-around and back-references are not supported.";
  return new GravlockError(
    "invalid_arguments",
    `The query is not a valid expression:\n${excerpt(complaint)}`,
    remedy,
  );
}

/** How to run the bundled ripgrep in `root`. It is handed each file by name, so its own ignore rules play no part. */
async function ripgrepLaunch(system: System, root: string, args: readonly string[]): Promise<Launch> {
  const env = childEnvironment(system.host, "command");
  return { command: await ripgrepPath(), args: ["--no-config", "--no-ignore", ...args], cwd: root, env };
}

async function ripgrepPath(): Promise<string> {
  try {
    return (await import("@vscode/ripgrep")).rgPath;
  } catch (cause) {
    const reason = `The bundled ripgrep is missing: ${messageOf(cause)}`;
    throw new GravlockError("not_installed", reason, "Install gravlock again, with optional dependencies.", {
      cause,
    });
  }
}
