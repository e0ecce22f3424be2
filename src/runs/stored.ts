import { GravlockError } from "../core/errors.ts";
import { totalUsage } from "../core/runtime.ts";
import { some } from "../core/wording.ts";
import type { ChangeState, Ledger, RunQuery, StoredRun } from "../ledger/ledger.ts";

/** A run as users see it. Times are ISO 8601, and its usage and cost include its children's. */
export interface RunSummary
  extends Omit<StoredRun, "id" | "owner" | "result" | "partialText" | "startedAt" | "finishedAt"> {
  run: string;
  machine: string;
  startedAt: string;
  finishedAt?: string;
  change: { state: ChangeState } | null;
  children: RunSummary[];
}

interface RunPage {
  runs: RunSummary[];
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
  const shown = found.slice(0, limit);
  const runs = shown.map(await summarizer(ledger, shown));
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

export async function summaryOf(ledger: Ledger, run: StoredRun): Promise<RunSummary> {
  return (await summarizer(ledger, [run]))(run);
}

/** A run's children and theirs in turn, each after its parent. `depth` is 0 for its own. */
export function treeBelow({ children }: RunSummary, depth = 0): (RunSummary & { depth: number })[] {
  return children.flatMap((child) => [{ ...child, depth }, ...treeBelow(child, depth + 1)]);
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}

/** Reads the children and the changes of all these runs at once. */
async function summarizer(
  ledger: Ledger,
  runs: readonly StoredRun[],
): Promise<(run: StoredRun) => RunSummary> {
  const ids = runs.map(({ id }) => id);
  const descendants = await ledger.runs.descendants(ids);
  const states = await ledger.changes.states([...ids, ...descendants.map(({ id }) => id)]);
  const childrenOf = new Map<string | undefined, StoredRun[]>();
  for (const run of descendants) childrenOf.set(run.parent, [...(childrenOf.get(run.parent) ?? []), run]);

  return function summarize(stored): RunSummary {
    const { id, kind, status, owner, startedAt, finishedAt, result: _, partialText: __, ...facts } = stored;
    const children = childrenOf.get(id)?.map(summarize) ?? [];
    const usage = totalUsage(stored.usage, ...children.map((child) => child.usage));
    const costs = [stored, ...children].flatMap(({ cost }) => cost ?? []);
    const state = states.get(id);
    return {
      run: id,
      kind,
      status,
      ...facts,
      ...(usage && { usage }),
      ...(costs.length > 0 && { cost: costs.reduce((sum, cost) => sum + cost) }),
      machine: owner.machine,
      startedAt: isoTime(startedAt),
      ...(finishedAt !== undefined && { finishedAt: isoTime(finishedAt) }),
      change: state ? { state } : null,
      children,
    };
  };
}
