import type { Command } from "commander";
import type { Shell } from "../shell.ts";

interface CommandFile {
  names: readonly string[];
  load(): Promise<{ register(program: Command, shell: Shell): void }>;
}

/** In the order of the help text. */
export const COMMANDS: readonly CommandFile[] = [
  { names: ["ask", "brainstorm"], load: () => import("./ask.ts") },
  { names: ["review"], load: () => import("./review.ts") },
  { names: ["delegate"], load: () => import("./delegate.ts") },
  { names: ["apply", "undo", "queue"], load: () => import("./changes.ts") },
  { names: ["replay"], load: () => import("./replay.ts") },
  { names: ["worker"], load: () => import("./worker.ts") },
  { names: ["runs", "ledger"], load: () => import("./records.ts") },
  { names: ["policy"], load: () => import("./policy.ts") },
  { names: ["rollout"], load: () => import("./rollout.ts") },
  { names: ["metrics", "dashboard"], load: () => import("./metrics.ts") },
  { names: ["doctor", "setup"], load: () => import("./doctor.ts") },
  { names: ["serve"], load: () => import("./serve.ts") },
];
