import { GravlockError } from "../core/errors.ts";
import type { RunQuery, StoredRun } from "../ledger/ledger.ts";
import { type Paged, pagedSchema, paginate } from "../present/pages.ts";
import { presentFailure } from "../present/reply.ts";
import { isInside } from "../workspace/confine.ts";
import type { Job } from "./job.ts";
import { interrupted } from "./jobs.ts";
import type { Call } from "./tool.ts";

/** The runs on record that the caller may see: those within its own roots. */
export async function visibleRuns(call: Call, query: RunQuery): Promise<StoredRun[]> {
  const { runs } = await call.services.ledger();
  const within = call.roots.all;
  const list = () => runs.list({ ...query, within, orNoWorkspace: within.length === 0 });
  const found = await list();
  if (!found.some((run) => run.status === "running")) return found;
  return (await runs.interruptAbandoned()).length > 0 ? list() : found;
}

/** This server's own jobs that the caller may see, by the start of their id. */
export function visibleJobs({ jobs, roots }: Call, idPrefix: string): Job[] {
  return jobs
    .find(idPrefix)
    .filter(
      ({ workspace }) => workspace === undefined || roots.all.some((root) => isInside(root, workspace)),
    );
}

/** The reply of a run that has ended, or `undefined` if it is no longer kept. */
export async function storedReply(call: Call, run: StoredRun): Promise<Paged | undefined> {
  const { runs } = await call.services.ledger();
  const stored = await runs.content(run, "result");
  if (stored !== undefined) return pagedSchema.parse(JSON.parse(stored));
  if (run.status !== "interrupted") return undefined;
  const error = interrupted(await runs.content(run, "partialText"));
  const document = presentFailure("job", error, { session: run.session });
  return { pages: paginate(document, run.id, call.client.pageBytes), isError: true };
}

export function noSuchRun(id: string): GravlockError {
  const reason = `There is no run ${id} within this server's roots.`;
  return new GravlockError("not_found", reason, 'Call job with action="list" to see those there are.');
}
