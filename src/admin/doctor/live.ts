import { type ErrorCode, toGravlockError } from "../../core/errors.ts";
import type { BackendName } from "../../core/runtime.ts";
import { openMemoryLedger } from "../../ledger/open.ts";
import { Run } from "../../runs/run.ts";
import { Services } from "../../runs/services.ts";
import { PROBES, type ProbeOutcome, ProbeRun } from "./probes.ts";
import { concealed } from "./problem.ts";

export interface ProbeResult extends ProbeOutcome {
  name: string;
  notices: string[];
}

const MAX_CALL_MS = 5 * 60_000;

/** Failures that say nothing about the contract. */
const BESIDE_THE_POINT: readonly ErrorCode[] = [
  "quota_exhausted",
  "over_capacity",
  "network",
  "invalid_policy",
];

/** Tests what gravlock relies on a backend for, in a scratch folder, and keeps it out of the user's ledger. */
export async function runProbes(
  backend: BackendName,
  { host, settings }: Pick<Services, "host" | "settings">,
  { signal, onStatus }: { signal: AbortSignal; onStatus(message: string): void },
): Promise<ProbeResult[]> {
  const timeoutMs = Math.min(settings.timeoutMs, MAX_CALL_MS);
  const services = new Services(host, { ...settings, backends: [backend], timeoutMs, notices: [] });
  const ledger = await openMemoryLedger(services);
  const run = new Run(services, {
    kind: "doctor",
    workspace: services.system.scratch("doctor").path,
    signal,
  });
  const results: ProbeResult[] = [];
  try {
    await run.start(ledger);
    const probing = new ProbeRun(run);
    for (const [name, probe] of Object.entries(PROBES)) {
      onStatus(`Checking ${name} on ${backend}`);
      const known = run.notices.length;
      const { outcome, detail }: ProbeOutcome =
        results[0]?.outcome === "failed"
          ? { outcome: "skipped", detail: "The round trip failed." }
          : await probe(probing).catch((error) => outcomeOf(error, results.length === 0));
      run.signal.throwIfAborted();
      const notices = run.notices.slice(known).map((notice) => concealed(notice, settings));
      results.push({ name, outcome, detail: concealed(detail, settings), notices });
    }
    return results;
  } finally {
    await run.end();
    await ledger.close();
    await services.close();
  }
}

function outcomeOf(thrown: unknown, isFirst: boolean): ProbeOutcome {
  const { code, message } = toGravlockError(thrown);
  const outcome = !isFirst && BESIDE_THE_POINT.includes(code) ? "inconclusive" : "failed";
  return { outcome, detail: `${code}: ${message}` };
}
