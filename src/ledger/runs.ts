import { sql } from "kysely";
import { GravlockError } from "../core/errors.ts";
import { append } from "./append.ts";
import { PARTIAL_TEXT, readContent, WHOLE_RUN, writeWithContent } from "./content.ts";
import type { LedgerContext } from "./context.ts";
import type { RunEnd, RunRecords } from "./ledger.ts";
import { isAbandoned } from "./presence.ts";
import { getRun, listRuns } from "./read-runs.ts";
import { factColumns, finish, updateRunning } from "./run-row.ts";

// A literal, or SQLite would not see that the index of running runs applies.
const RUNNING = sql.lit("running" as const);

export function runsOf(context: LedgerContext): RunRecords & { beat(): Promise<void> } {
  const { store, system } = context;
  const mine = new Set<string>();
  // Ends that the store was down for. Without another try, they would stay "running" for as long as we live.
  const owed = new Map<string, Parameters<RunRecords["finish"]>>();

  async function endRun(id: string, end: RunEnd, result?: string): Promise<boolean> {
    const batches = result === undefined ? [] : [{ run: id, part: WHOLE_RUN, content: { result } }];
    mine.delete(id);
    owed.delete(id);
    try {
      return await writeWithContent(context, batches, (db, [digests = {}]) =>
        finish(db, context, id, end, digests),
      );
    } catch (error) {
      owed.set(id, [id, end, result]);
      throw error;
    }
  }

  return {
    async start({ id, kind, workspace, ...facts }, content = {}) {
      await writeWithContent(context, [{ run: id, part: WHOLE_RUN, content }], async (db, [digests]) => {
        if (await db.selectFrom("runs").select("id").where("id", "=", id).executeTakeFirst()) {
          throw new GravlockError(
            "already_exists",
            `Run ${id} is on record already.`,
            "Give each run its own id.",
          );
        }
        const { seq, at } = await append(db, context, {
          run: id,
          body: { type: "started", kind, workspace },
          content: digests,
        });
        const owner = { machine: system.self.machine, owner: JSON.stringify(system.self), seen_at: at };
        await db
          .insertInto("runs")
          .values({
            seq,
            id,
            kind,
            workspace,
            status: "running",
            started_at: at,
            ...owner,
            ...factColumns(facts),
          })
          .execute();
      });
      mine.add(id);
    },

    async update(id, { partialText, ...facts }) {
      const batches =
        partialText === undefined ? [] : [{ run: id, part: PARTIAL_TEXT, content: { partialText } }];
      await writeWithContent(context, batches, (db, [digests]) =>
        updateRunning(db, id, {
          ...factColumns(facts),
          partial_text: digests?.partialText,
          seen_at: context.now(),
        }),
      );
    },

    finish: endRun,
    get: (id) => getRun(context, id),
    content: (run, name) =>
      readContent(context, { run: run.id, part: name === "result" ? WHOLE_RUN : PARTIAL_TEXT }, run[name]),
    list: (query = {}) => listRuns(context, query),

    async interruptAbandoned() {
      const running = await store.read((db) =>
        db
          .selectFrom("runs")
          .select(["id", "owner", "seen_at"])
          .where("status", "=", RUNNING)
          .orderBy("seq")
          .execute(),
      );
      const ended: string[] = [];
      for (const { id } of running.filter((row) => isAbandoned(context, row))) {
        if (await store.write((db) => finish(db, context, id, INTERRUPTED, {}))) ended.push(id);
      }
      return ended;
    },

    async beat() {
      await Promise.allSettled([...owed.values()].map((ending) => endRun(...ending)));
      if (mine.size === 0) return;
      await store.write(async (db) => {
        for (const id of mine)
          if (!(await updateRunning(db, id, { seen_at: context.now() }))) mine.delete(id);
      });
    },
  };
}

const INTERRUPTED: RunEnd = {
  status: "interrupted",
  delivery: "interrupted",
  code: "interrupted",
  reason: "The process that was running it ended before the run did.",
  evidenceComplete: false,
};
