import { GravlockError } from "../core/errors.ts";
import { some } from "../core/wording.ts";
import type { ChangeState, Ledger, RunQuery, StoredRun } from "../ledger/ledger.ts";

/** A run as users see it. Times are ISO 8601. */
export interface RunSummary
  extends Omit<StoredRun, "id" | "owner" | "result" | "partialText" | "startedAt" | "finishedAt"> {
  run: string;
  machine: string;
  startedAt: string;
  finishedAt?: string;
}

export interface RunPage {
  runs: (RunSummary & { change: { state: ChangeState } | null })[];
  /** What to pass as `after` for the next page, if there is one. */
  next: string | null;
}

const DEFAULT_PAGE_RUNS = 20;
const MAX_NAMED_MATCHES = 5;

/** One page of runs, newest first. */
export async function listRuns(ledger: Ledger, query: RunQuery = {}): Promise<RunPage> {
  const { limit = DEFAULT_PAGE_RUNS } = query;
  const after = query.after === undefined ? undefined : (await findRun(ledger, query.after)).id;
  const found = await ledger.runs.list({ ...query, after, limit: limit + 1 });
  const states = await ledger.changes.states(found.map(({ id }) => id));
  const runs = found.slice(0, limit).map((run) => {
    const state = states.get(run.id);
    return { ...summaryOf(run), change: state ? { state } : null };
  });
  return { runs, next: found.length > limit ? (runs.at(-1)?.run ?? null) : null };
}

/** The run with this id, or the only one whose id starts so. */
export async function findRun(ledger: Ledger, id: string): Promise<StoredRun> {
  const exact = await ledger.runs.get(id);
  if (exact) return exact;
  // An unset shell variable must not choose a run.
  if (id === "")
    throw new GravlockError("invalid_usage", "The run's id is empty.", "`gravlock runs` lists them.");
  const matches = await ledger.runs.list({ idPrefix: id, limit: MAX_NAMED_MATCHES });
  if (!matches[0])
    throw new GravlockError("not_found", `There is no run ${id}.`, "`gravlock runs` lists them.");
  if (matches.length === 1) return matches[0];
  const reason = `More than one run starts with ${id}, such as ${some(matches.map((run) => run.id))}.`;
  throw new GravlockError("invalid_usage", reason, "Give more of the id.");
}

export function summaryOf(stored: StoredRun): RunSummary {
  const { id, kind, status, owner, startedAt, finishedAt, result: _, partialText: __, ...facts } = stored;
  return {
    run: id,
    kind,
    status,
    ...facts,
    machine: owner.machine,
    startedAt: isoTime(startedAt),
    ...(finishedAt !== undefined && { finishedAt: isoTime(finishedAt) }),
  };
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
