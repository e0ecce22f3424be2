import type { Updateable } from "kysely";
import { append } from "./append.ts";
import type { LedgerContext } from "./context.ts";
import type { RunEnd, RunFacts } from "./ledger.ts";
import { bounded } from "./storable.ts";
import type { Db, Tables } from "./tables.ts";

/** Ends a run and appends its `finished` event, unless it has ended before. */
export async function finish(
  db: Db,
  context: LedgerContext,
  id: string,
  end: RunEnd,
  content: Record<string, string>,
) {
  const { status, agentStatus, delivery, code, reason, usage, verify, evidenceComplete, ...facts } =
    bounded(end);
  const ended = await updateRunning(db, id, {
    ...factColumns(facts),
    status,
    finished_at: context.now(),
    agent_status: agentStatus,
    delivery,
    code,
    reason,
    input_tokens: usage?.input,
    output_tokens: usage?.output,
    verify_command: verify?.command,
    verify_passed: verify && Number(verify.passed),
    evidence_complete: evidenceComplete === undefined ? undefined : Number(evidenceComplete),
    result: content.result,
  });
  if (ended) await append(db, context, { run: id, body: { type: "finished", ...end }, content });
  return ended;
}

// Kysely leaves out a column that is undefined, so what is not given stays as it was.
export async function updateRunning(
  db: Db,
  id: string,
  columns: Updateable<Tables["runs"]>,
): Promise<boolean> {
  const update = db.updateTable("runs").set(columns).where("id", "=", id).where("status", "=", "running");
  return (await update.executeTakeFirst()).numUpdatedRows > 0;
}

export function factColumns({ runtime, dialect, cohort, session, interaction }: RunFacts): RunFacts {
  return bounded({ runtime, dialect, cohort, session, interaction });
}
