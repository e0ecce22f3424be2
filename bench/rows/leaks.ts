import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Backend, serverWith } from "../backend.ts";
import { GRAVLOCK } from "../contenders.ts";
import type { Machine } from "../machine.ts";
import { atMost, type Finding, mib } from "../row.ts";
import type { Server } from "../server.ts";

const CALLS = 1000;
const WARM_UP_CALLS = 300;
const AT_ONCE = 2;
/** Long enough for a spare to start and for the last call's process to end. */
const SETTLE_MS = 1000;
const PROBE = ["--expose-gc", "--import", new URL("../programs/report-memory.js", import.meta.url).href];

export async function leaks(name: Backend["name"]): Promise<Finding[]> {
  await using server = await serverWith(GRAVLOCK, { name }, PROBE);
  const warm = await after(WARM_UP_CALLS, server);
  const last = await after(CALLS - WARM_UP_CALLS, server);
  const earlier = `after ${WARM_UP_CALLS}`;
  return [
    atMost(1.1, {
      measure: "Heap after 1,000 calls",
      unit: mib,
      ours: last.heap,
      against: [earlier, warm.heap],
    }),
    atMost(1.1, { measure: "Resident memory", unit: mib, ours: last.rss, against: [earlier, warm.rss] }),
    {
      measure: "Descriptors, child processes, temp files",
      ours: last.counts.join(", "),
      theirs: `${earlier}: ${warm.counts.join(", ")}`,
      ratio: "",
      target: "no more",
      holds: last.counts.every((count, index) => count <= (warm.counts[index] ?? 0)),
    },
  ];
}

async function after(calls: number, { ask, pid, machine }: Server & { machine: Machine }) {
  for (let made = 0; made < calls; made += AT_ONCE) await Promise.all(Array.from({ length: AT_ONCE }, ask));
  await sleep(SETTLE_MS);
  const memory = await memoryOf(pid, machine);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  const held = [readdirSync(`/proc/${pid}/fd`), children, readdirSync(machine.tmp, { recursive: true })];
  return { ...memory, counts: held.map(({ length }) => length) };
}

/** In MiB, once the garbage is collected. */
async function memoryOf(pid: number, { home }: Machine) {
  const file = join(home, "memory.json");
  rmSync(file, { force: true });
  process.kill(pid, "SIGUSR2");
  for (let tries = 0; !existsSync(file); tries++) {
    assert(tries < 600, "The server did not report its memory");
    await sleep(100);
  }
  const { heapUsed, rss }: NodeJS.MemoryUsage = JSON.parse(readFileSync(file, "utf8"));
  return { heap: heapUsed / 2 ** 20, rss: rss / 2 ** 20 };
}
