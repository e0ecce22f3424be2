import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import type { Host } from "../core/host.ts";
import { exists } from "./process-identity.ts";
import { windowsProgram } from "./windows-program.ts";

// Gemini CLI's shell tool has a process group of its own. The CLI ends it on SIGTERM, in about half a
// second; on SIGKILL it is left behind.
const GRACE_MS = 1000;
const POLL_MS = 10;
const TASKKILL_TIMEOUT_MS = 10_000;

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
  const options = { env: host.env, windowsHide: true, timeout: TASKKILL_TIMEOUT_MS };
  return new Promise((resolve) => {
    execFile(windowsProgram(host, "taskkill.exe"), ["/pid", String(pid), "/T", "/F"], options, () =>
      resolve(),
    );
  });
}
