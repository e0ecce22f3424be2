import { cancelled } from "../core/errors.ts";
import type { Document, Paged } from "../present/pages.ts";
import { replyForRecord, replyTo } from "../present/reply.ts";
import { type Ending, perform, type Run } from "../tasks/run.ts";
import { chooseWorkspace } from "../workspace/roots.ts";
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
  const { services, client } = call;
  const workspace = chooseWorkspace(call.roots, task.workspace, services.host);
  const notices = call.notices.splice(0);
  const page = (ending: Ending<T>) => replyTo(call.tool, ending, task.present, client.pageChars);
  call.signal.throwIfAborted();

  const job = call.jobs.start(workspace, async (job) => {
    const options = {
      id: job.id,
      kind: task.kind,
      workspace,
      prompt: task.prompt,
      signal: job.signal,
      onEvent: job.observe.bind(job),
      keep: (ending: Ending<T>) => replyForRecord(call.tool, ending, task.present, client.pageChars),
    };
    const work = (run: Run) => {
      run.notify(...notices);
      run.atEnd(({ status }) => {
        job.status = status;
      });
      return task.work(run);
    };
    return page(await perform(services, options, work));
  });
  call.reportProgress(() => job.describe());
  // Until the caller has the job's id, nobody else could collect or stop it.
  const reply = await job.wait(client.waitMs, call.signal).catch(() => job.stop(cancelled()));
  return reply ? firstPage(reply) : stillRunning(job.id, job.describe());
}

export function firstPage({ pages, isError }: Paged): ToolReply {
  return { text: pages[0] ?? "", isError };
}

export function stillRunning(id: string, doing: string): ToolReply {
  const advice = `Call the job tool with id="${id}" to wait for the result. Asking again would start a second run.`;
  return { text: `Still running. ${doing}.\n${advice}\njob: ${id}` };
}
