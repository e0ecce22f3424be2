// Loaded into a server. On SIGUSR2 it collects the garbage, and writes down the memory that is still in use.
import { renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

process.on("SIGUSR2", async () => {
  // Native memory is freed only on a later turn, and may then let go of more.
  for (let pass = 0; pass < 3; pass++) await sleep(100, globalThis.gc());
  const file = `${process.env.HOME}/memory.json`;
  writeFileSync(`${file}.tmp`, JSON.stringify(process.memoryUsage()));
  renameSync(`${file}.tmp`, file);
});
