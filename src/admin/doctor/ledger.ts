import { GravlockError } from "../../core/errors.ts";
import { some } from "../../core/wording.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { verifyChain } from "../../ledger/verify.ts";
import type { Services } from "../../runs/services.ts";
import { type Problem, problemOf } from "./problem.ts";

export interface LedgerFinding {
  location: string | null;
  /** How many events of the hash chain were checked. */
  events: number;
  problem: Problem | null;
}

/** Keeps doctor quick on a ledger of any size. */
const MAX_CHECKED_EVENTS = 20_000;

/** Opens the ledger as a run would, and reads it, since a damaged file often still opens. */
export async function examineLedger(services: Services): Promise<LedgerFinding> {
  let location: string | null = null;
  try {
    const ledger = await services.ledger();
    location = ledger.location;
    await ledger.runs.list({ limit: 1 });
    const { events, problems } = await verifyChain(startOfChain(ledger));
    if (problems.length === 0) return { location, events, problem: null };
    const reason = `Its record was changed after it was written. ${some(problems, 1)}`;
    throw new GravlockError(
      "ledger_unavailable",
      reason,
      "Restore it from a backup, or move it aside to start anew.",
    );
  } catch (error) {
    return { location, events: 0, problem: problemOf(error, services.settings) };
  }
}

async function* startOfChain(ledger: Ledger): AsyncGenerator<unknown> {
  for await (const entry of ledger.events.export()) {
    yield entry;
    if ("seq" in entry && entry.seq >= MAX_CHECKED_EVENTS) {
      yield { head: { seq: entry.seq, hash: entry.hash } };
      return;
    }
  }
}
