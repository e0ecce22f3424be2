import { execFile } from "node:child_process";
import { win32 } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Host } from "../core/host.ts";
import { exists } from "./process-identity.ts";

// Gemini CLI's shell tool has a process group of its own. The CLI ends it on SIGTERM, in about half a
// second; on SIGKILL it is left behind.
const GRACE_MS = 1000;
const POLL_MS = 10;

/** Ends a process that leads its own group, and everything in that group. */
export async function killTree(pid: number, host: Host): Promise<void> {
  if (host.platform === "win32") return taskkill(pid, host);
  signalGroup(pid, "SIGTERM");
  for (let waited = 0; waited < GRACE_MS; waited += POLL_MS) {
    if (!exists(-pid)) return;
    await sleep(POLL_MS);
  }
  signalGroup(pid, "SIGKILL");
}

function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch {
    // It has ended by itself.
  }
}

function taskkill(pid: number, host: Host): Promise<void> {
  // By its full path where that is known, since Windows looks in the current folder first.
  const root = host.env.SystemRoot;
  const program = root ? win32.join(root, "System32", "taskkill.exe") : "taskkill";
  return new Promise((resolve) => {
    execFile(program, ["/pid", String(pid), "/T", "/F"], { env: host.env, windowsHide: true }, () =>
      resolve(),
    );
  });
}
