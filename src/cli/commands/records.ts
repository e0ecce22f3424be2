import type { Command } from "commander";
import type { Shell } from "../shell.ts";
import { registerLedger } from "./ledger.ts";
import { registerRuns } from "./runs.ts";

export function register(program: Command, shell: Shell): void {
  registerRuns(program, shell);
  registerLedger(program, shell);
}
