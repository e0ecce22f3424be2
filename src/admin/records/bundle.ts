import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { patchOf } from "../../changes/patch.ts";
import { errnoOf, GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { type Timeline, type TimelineCall, timelineOf } from "../../runs/timeline.ts";

interface Bundle {
  run: string;
  folder: string;
  files: string[];
  /** Files that there was nothing to put in, such as the test result of a run with no check. */
  absent: string[];
  /** Evidence that there should be and is not: pruned, on another machine, or never recorded. */
  missing: string[];
}

const commandSchema = z.object({
  action: z.object({ kind: z.literal("command"), command: z.string() }),
  result: z.object({ stdout: z.string(), stderr: z.string(), exit_code: z.number().nullable() }),
});

/**
 * Writes a run's evidence into a new or empty folder, and that of each child into `children/ID` within it.
 * None of it is redacted, so only the user can read it.
 */
export async function writeBundle(ledger: Ledger, run: string, folder: string): Promise<Bundle> {
  const timeline = await timelineOf(ledger, run);
  const { prompt, calls, checks, reply, partialText, ...status } = timeline;
  const change = await ledger.changes.get(timeline.run);
  const missing = [...timeline.missing, ...gapsIn(timeline)];
  const patch = change && patchOf(change.files, { prefix: "", hash: "sha1" });
  await makeEmptyFolder(folder).catch(rethrow);
  for (const child of timeline.children) {
    const bundle = await writeBundle(ledger, child.run, join(folder, "children", child.run));
    missing.push(...bundle.missing.map((what) => `${what} (${child.label})`));
  }
  const texts = Object.entries({
    "prompt.txt": prompt ?? "",
    "calls.jsonl": jsonLines(calls.map(({ call }) => call).filter((call) => call !== undefined)),
    "actions.jsonl": jsonLines(calls.map(({ call: _, ...rest }) => rest)),
    "change.diff": patch ?? calls.map(({ diff }) => diff ?? "").join(""),
    "command-output.txt": calls.flatMap(outputOf).join("\n"),
    "test-result.txt": checks.map(resultOf).join("\n"),
    "reply.txt": reply ?? partialText ?? "",
    // Last, so that a bundle which was cut off shows it.
    "status.json": `${JSON.stringify({ ...status, missing }, null, 2)}\n`,
  });
  const written = texts.filter(([, text]) => text.length > 0);
  for (const [name, text] of written)
    await writeFile(join(folder, name), text, { mode: 0o600, flag: "wx" }).catch(rethrow);
  const files = [...written.map(([name]) => name), ...(timeline.children.length > 0 ? ["children/"] : [])];
  const absent = texts.filter(([, text]) => text.length === 0).map(([name]) => name);
  return { run: timeline.run, folder, files, absent, missing };
}

function rethrow(error: unknown): never {
  throw toGravlockError(error);
}

function gapsIn({ status, evidenceComplete, calls }: Timeline): string[] {
  return [
    ...calls
      .filter(({ outcome }) => outcome === "unknown" || outcome === "running")
      .map(({ index }) => `the outcome of call ${index}`),
    ...(status === "running" ? ["the final status"] : []),
    ...(evidenceComplete === false ? ["the rest of the record, which the run left incomplete"] : []),
  ];
}

function outputOf(call: TimelineCall): string[] {
  const { action, result } = commandSchema.safeParse(call).data ?? {};
  if (!action || !result) return [];
  const ending = `[call ${call.index}, ${exitOf(result.exit_code)}]`;
  return [asLines(`$ ${action.command}`, result.stdout, result.stderr, ending)];
}

function resultOf({ command, output = "", passed, exitCode }: Timeline["checks"][number]): string {
  return asLines(`$ ${command}`, output, `[${passed ? "passed" : "failed"}, ${exitOf(exitCode)}]`);
}

function exitOf(code: number | null): string {
  return code === null ? "stopped" : `exit code ${code}`;
}

function asLines(...texts: string[]): string {
  return texts.map((text) => (text === "" || text.endsWith("\n") ? text : `${text}\n`)).join("");
}

function jsonLines(values: readonly unknown[]): string {
  return values.map((value) => `${JSON.stringify(value)}\n`).join("");
}

async function makeEmptyFolder(folder: string): Promise<void> {
  const refusal = (what: string) =>
    new GravlockError("already_exists", `${folder} is ${what}.`, "Name a new or an empty folder.");
  await mkdir(folder, { recursive: true, mode: 0o700 }).catch((error) => {
    throw errnoOf(error) === "EEXIST" ? refusal("a file") : error;
  });
  if ((await readdir(folder)).length > 0) throw refusal("not empty");
}
