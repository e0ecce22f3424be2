import { cancelled } from "../core/errors.ts";
import type { Document, Paged } from "../present/pages.ts";
import { replyTo, withNotices } from "../present/reply.ts";
import { type Ending, perform, type Run } from "../runs/run.ts";
import { chooseWorkspace, namedIn } from "../workspace/roots.ts";
import type { Job } from "./job.ts";
import type { Call, ToolReply } from "./tool.ts";

export interface TaskCall<T> {
  kind: string;
  /** The caller's `workspace` argument. */
  workspace: string | undefined;
  prompt?: string;
  work(run: Run): Promise<T>;
  present(result: T): Document;
}

/** Starts a task as a job, and replies with its first page or, at the wait limit, with the job's id. */
export async function runTask<T>(call: Call, task: TaskCall<T>): Promise<ToolReply> {
  const workspace = chooseWorkspace(call.roots, task.workspace, call.services.host);
  call.signal.throwIfAborted();
  const job = call.jobs.start(workspace, (job) => performAs(job, call, task));
  call.reportProgress(() => job.describe());
  // Until the caller has the job's id, nobody else could collect or stop it.
  const reply = await job.wait(call.client.waitMs, call.signal).catch(() => job.stop(cancelled()));
  return reply ? firstPage(reply) : stillRunning(job.id, job.describe());
}

async function performAs<T>(job: Job, call: Call, task: TaskCall<T>): Promise<Paged> {
  const { id, workspace, signal } = job;
  const { kind, prompt, present } = task;
  const notices = call.notices.splice(0);
  let kept: Paged & { notices: readonly string[] } = { pages: [], isError: true, notices: [] };
  const keep = (ending: Ending<T>) => {
    const reply = replyTo(call.tool, ending, present, call.client.pageBytes);
    kept = { ...reply, notices: ending.notices };
    return JSON.stringify(reply);
  };
  const roots = namedIn(call.roots);
  const options = { id, kind, workspace, roots, prompt, signal, onEvent: job.observe.bind(job), keep };
  const ending = await perform(call.services, options, (run) => {
    run.notify(...notices);
    run.atEnd(({ status }) => {
      job.status = status;
    });
    return task.work(run);
  });
  // Ending the run can add notices. They must not move a page's end, since the next may come from the ledger.
  const [first = "", ...rest] = kept.pages;
  const late = ending.notices.slice(kept.notices.length);
  return { pages: [withNotices(first, late, Boolean(ending.error)), ...rest], isError: kept.isError };
}

export function firstPage({ pages, isError }: Paged): ToolReply {
  return { text: pages[0] ?? "", isError };
}

export function stillRunning(id: string, doing: string): ToolReply {
  const advice = `Call the job tool with id="${id}" to wait for the result. Asking again would start a second run.`;
  return { text: `Still running. ${doing}.\n${advice}\njob: ${id}` };
}
