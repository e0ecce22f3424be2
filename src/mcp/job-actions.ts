import { setTimeout as sleep } from "node:timers/promises";
import { cancelled, GravlockError, toGravlockError } from "../core/errors.ts";
import type { StoredRun } from "../ledger/ledger.ts";
import { withNotices } from "../present/reply.ts";
import { requestCancel } from "../runs/check-in.ts";
import type { Job } from "./job.ts";
import { firstPage, stillRunning } from "./run-task.ts";
import { noSuchRun, storedReply, visibleJobs, visibleRuns } from "./stored-runs.ts";
import type { Call, ToolReply } from "./tool.ts";

const POLL_MS = 250;
const CANCEL_PATIENCE_MS = 10_000;
const LISTED = 20;
const ELSEWHERE = "Another gravlock process has it";

/** Cancelling this request stops the waiting and not the job. */
export async function waitForJob(call: Call, id: string): Promise<ToolReply> {
  const job = ownJob(call, id);
  call.reportProgress(() => job?.describe() ?? ELSEWHERE);
  if (job) {
    const reply = await job.wait(call.client.waitMs, call.signal);
    return reply ? firstPage(reply) : stillRunning(id, job.describe());
  }
  const run = await awaitEnd(call, id, call.client.waitMs);
  if (run.status === "running") return stillRunning(id, ELSEWHERE);
  const reply = await storedReply(call, run);
  if (reply) return firstPage(reply);
  const reason = `Run ${id} ended as ${run.delivery ?? run.status}, but no reply of it is kept.`;
  throw new GravlockError("not_found", reason, `\`gravlock runs ${id}\` shows what is on record.`);
}

export async function cancelJob(call: Call, id: string): Promise<ToolReply> {
  const job = ownJob(call, id);
  const { status } = job ?? (await find(call, id));
  if (status !== "running") return tooLate(id, status);
  await (job ? job.stop(cancelled()) : requestCancel(await call.services.ledger(), id));
  const ended = job ?? (await awaitEnd(call, id, CANCEL_PATIENCE_MS));
  if (ended.status === "cancelled") return { text: `Job ${id} is cancelled.` };
  if (ended.status !== "running") return tooLate(id, ended.status);
  const reason = `Job ${id} belongs to another process, which has been asked to stop it and has not yet.`;
  throw new GravlockError("timeout", reason, "Check on it with job again.");
}

export function listJobs(call: Call): Promise<ToolReply> {
  return listRecorded(call).catch((error) => {
    const lines = visibleJobs(call, "").map(({ id, status }) => `${id}  ${status}`);
    if (lines.length === 0) throw error;
    const notice = `Only this server's jobs are listed. ${toGravlockError(error).message}`;
    return { text: withNotices(lines.join("\n"), [notice]) };
  });
}

async function listRecorded(call: Call): Promise<ToolReply> {
  const running = await visibleRuns(call, { status: "running" });
  const recent = await visibleRuns(call, { limit: LISTED });
  const runs = [...running, ...recent.filter((run) => !running.some(({ id }) => id === run.id))];
  if (runs.length === 0) return { text: "There are no jobs within this server's roots yet." };
  const lines = runs.map((run) => {
    const state = run.status === "done" ? (run.delivery ?? run.status) : run.status;
    const facts = [run.id, run.kind, state, new Date(run.startedAt).toISOString(), run.runtime];
    return [...facts, run.session && `session: ${run.session}`].filter(Boolean).join("  ");
  });
  return { text: lines.join("\n") };
}

function tooLate(id: string, status: StoredRun["status"]): ToolReply {
  return { text: `Job ${id} had already ended: ${status}. Call job with this id for its reply.` };
}

function ownJob(call: Call, id: string): Job | undefined {
  return visibleJobs(call, id).find((job) => job.id === id);
}

async function awaitEnd(call: Call, id: string, patienceMs: number): Promise<StoredRun> {
  const deadline = patienceMs > 0 ? Date.now() + patienceMs : Number.POSITIVE_INFINITY;
  for (;;) {
    const run = await find(call, id);
    if (run.status !== "running" || Date.now() >= deadline) return run;
    await sleep(POLL_MS, undefined, { signal: call.signal });
  }
}

async function find(call: Call, id: string): Promise<StoredRun> {
  const run = (await visibleRuns(call, { idPrefix: id })).find((one) => one.id === id);
  if (run) return run;
  throw noSuchRun(id);
}
