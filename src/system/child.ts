import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import spawn from "cross-spawn";
import { errnoOf, GravlockError, messageOf } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { killTree } from "./processes.ts";

export interface Launch {
  command: string;
  args: readonly string[];
  cwd: string;
  /** The whole environment; see `childEnvironment`. */
  env: Record<string, string>;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** A running program, in a process group of its own. */
export interface Child {
  readonly pid: number;
  /** Writing after the program has gone is harmless. */
  readonly stdin: Writable;
  /** Bytes. Both streams end soon after the program does, even if a grandchild still holds the pipe. */
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves once the program has ended and its output has all been passed on. Never rejects. */
  readonly exited: Promise<Exit>;
  /** Ends the program and everything it started. Resolves when they are gone. */
  stop(): Promise<void>;
}

// What a program wrote before it exited is already in the pipe, so a short silence means there is no more.
const QUIET_MS = 30;
const MAX_DRAIN_ROUNDS = 20;

export async function startChild(launch: Launch, host: Host): Promise<Child> {
  const { command, args, cwd, env } = launch;
  const detached = host.platform !== "win32";
  let running: ChildProcess;
  try {
    running = spawn(command, args, { cwd, env, detached, windowsHide: true });
    await once(running, "spawn");
  } catch (error) {
    const code = errnoOf(error) === "ENOENT" ? "not_found" : "io_error";
    const remedy = "Check that it is installed and that you may run it.";
    throw new GravlockError(code, `${command} did not start: ${messageOf(error)}.`, remedy, { cause: error });
  }
  const { pid, stdin } = running;
  if (pid === undefined || !stdin || !running.stdout || !running.stderr)
    throw new Error("A started process has no id or no pipes");
  stdin.on("error", () => {});
  running.on("error", () => {});

  const [stdout, stderr] = [relay(running.stdout), relay(running.stderr)];
  const exited = new Promise<Exit>((resolve) => {
    running.once("exit", async (code, signal) => {
      await Promise.all([stdout.drain(), stderr.drain()]);
      resolve({ code, signal });
    });
  });
  let stopping: Promise<void> | undefined;
  const stop = async () => {
    // Windows finds a tree through its root, and may already have given a dead root's id to a stranger.
    const hasTree = detached || (running.exitCode === null && running.signalCode === null);
    stopping ??= hasTree ? killTree(pid, host) : Promise.resolve();
    await stopping;
    // Where a company's rules block taskkill, the program itself can still be ended.
    running.kill("SIGKILL");
    await exited;
  };
  return { pid, stdin, stdout: stdout.output, stderr: stderr.output, exited, stop };
}

/** Passes a pipe on through a stream that we can end, since the pipe itself stays open while anyone holds it. */
function relay(pipe: Readable): { output: Readable; drain(): Promise<void> } {
  const output = new PassThrough();
  let chunks = 0;
  const closed = finished(pipe).catch(() => {});
  pipe.pipe(output, { end: false });
  pipe.on("data", () => chunks++);
  return {
    output,
    async drain() {
      // The rest is at most a pipe's worth, so it need not wait for a slow reader.
      pipe.unpipe(output);
      pipe.on("data", (chunk) => output.destroyed || output.write(chunk)).resume();
      for (let round = 0, seen = -1; round < MAX_DRAIN_ROUNDS && seen !== chunks && pipe.readable; round++) {
        seen = chunks;
        // The extra turn lets the event loop read the pipe after a stall that outlasted the timer.
        await Promise.race([closed, sleep(QUIET_MS).then(() => nextTurn())]);
      }
      pipe.destroy();
      output.end();
    },
  };
}
