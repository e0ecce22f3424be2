import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import type { Machine } from "./machine.ts";

export interface Cost {
  /** From the start of the process to its end. */
  ms: number;
  /** The peak resident memory of its largest process. */
  mib: number;
}

/** Runs a program that has to succeed, under GNU time. */
export async function runProgram(machine: Machine, ...argv: string[]): Promise<Cost & { stdout: string }> {
  const { base, cwd, env } = machine;
  const report = join(base, "peak-memory");
  const start = performance.now();
  const child = spawn("time", ["-f", "%M", "-o", report, ...argv], {
    cwd,
    env,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output = Promise.all([buffer(child.stdout), text(child.stderr)]);
  const [status] = await once(child, "close");
  const ms = performance.now() - start;
  const [stdout, stderr] = await output;
  assert.equal(status, 0, `${argv.join(" ")} failed: ${stderr.slice(-500)}${stdout.subarray(0, 500)}`);
  return { ms, mib: Number(readFileSync(report, "utf8")) / 1024, stdout: stdout.toString() };
}

export function runNode(machine: Machine, ...args: string[]): Promise<Cost & { stdout: string }> {
  return runProgram(machine, process.execPath, ...args);
}
