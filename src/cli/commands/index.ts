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
  { names: ["verify"], load: () => import("./verify.ts") },
  { names: ["apply", "undo"], load: () => import("./apply.ts") },
  { names: ["queue"], load: () => import("./queue.ts") },
  { names: ["replay"], load: () => import("./replay.ts") },
  { names: ["worker"], load: () => import("./worker.ts") },
  { names: ["runs"], load: () => import("./runs.ts") },
  { names: ["ledger"], load: () => import("./ledger.ts") },
  { names: ["policy"], load: () => import("./policy.ts") },
  { names: ["rollout"], load: () => import("./rollout.ts") },
  { names: ["metrics"], load: () => import("./metrics.ts") },
  { names: ["dashboard"], load: () => import("./dashboard.ts") },
  { names: ["doctor"], load: () => import("./doctor.ts") },
  { names: ["setup"], load: () => import("./setup.ts") },
  { names: ["serve"], load: () => import("./serve.ts") },
];
