import type { DialectName } from "../../core/actions.ts";
import type { Report } from "../../runs/report.ts";
import type { Services } from "../../runs/services.ts";

export interface WorkerRequest {
  workspace: string;
  mode: "shadow" | "stage" | "live";
  dialect?: DialectName;
  verify?: string;
  /** Take no more work, and let what is in hand finish within the grace period. */
  stop: AbortSignal;
  /** Cuts the grace period short. */
  stopNow?: AbortSignal;
  onVerdict(verdict: InteractionReport): void;
  onStatus(line: string): void;
}

export interface InteractionReport extends Report {
  interaction: string;
}

/** What all the runs of one worker share. */
export interface Worker extends WorkerRequest {
  services: Services;
  /** Names the environment in the ledger. It is a digest of the key, since a lease need not give the id. */
  environment: string;
  /** Ends whatever is running. */
  halt: AbortSignal;
}
