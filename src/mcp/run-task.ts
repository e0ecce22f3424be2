import { cancelled } from "../core/errors.ts";
import { dollars } from "../core/wording.ts";
import type { Paged } from "../present/pages.ts";
import { replyTo } from "../present/reply.ts";
import { grantedCost } from "../runs/budget.ts";
import { performTask } from "../tasks/perform.ts";
import type { RecordedWork, Task } from "../tasks/task.ts";
import { chooseWorkspace, namedIn } from "../workspace/roots.ts";
import type { Job } from "./jobs.ts";
import { firstPage, stillRunning } from "./results.ts";
import type { ToolReply, ToolRequest } from "./tool.ts";

/** Runs a task for a calling model, within its roots. */
export function runTask(call: ToolRequest, task: Task, args: Record<string, unknown>): Promise<ToolReply> {
  const { services, signal, roots } = call;
  return task.run(args, {
    by: "caller",
    services,
    signal,
    roots: namedIn(roots),
    workspace: (asked) => chooseWorkspace(roots, asked, services.host),
    record: (work) => inJob(call, work.workspace, (job) => record(call, job, work.kind ?? task.name, work)),
    async show(result, document) {
      const notices = [...call.notices.splice(0), ...result.notices];
      // As a job that is already done, so that `fetch-chunk` finds its later pages.
      const job = call.jobs.start(undefined, async (job) => {
        job.status = "done";
        const ending = { run: job.id, session: undefined, notices, result: document };
        return replyTo(call.tool, ending, () => document, call.client.pageBytes).paged;
      });
      return firstPage(await job.reply);
    },
  });
}

/** Starts a job, and replies with its first page or, at the wait limit, with its id. */
async function inJob(
  call: ToolRequest,
  workspace: string | undefined,
  work: (job: Job) => Promise<Paged>,
): Promise<ToolReply> {
  call.signal.throwIfAborted();
  const job = call.jobs.start(workspace, work);
  call.reportProgress(() => job.describe());
  // Until the caller has the job's id, nobody else could collect or stop it.
  const reply = await job.wait(call.client.waitMs, call.signal).catch(() => job.stop(cancelled()));
  return reply ? firstPage(reply) : stillRunning(job.id, job.describe());
}

async function record<Result>(
  call: ToolRequest,
  job: Job,
  kind: string,
  work: RecordedWork<Result>,
): Promise<Paged> {
  const notices = call.notices.splice(0);
  const maxCost = grantedCost(work.maxCost, "caller", call.services.settings);
  if (maxCost && maxCost !== work.maxCost)
    notices.push(`maxCost stays at ${dollars(maxCost)}. Only the user can raise it, in their config.`);
  const limited = { ...work, maxCost };
  const { reply } = await performTask(call.services, limited, {
    id: job.id,
    kind,
    roots: namedIn(call.roots),
    title: call.tool,
    pageBytes: call.client.pageBytes,
    signal: job.signal,
    onEvent: (event) => job.observe(event),
    prepare(run) {
      run.notify(...notices);
      run.atEnd(({ status }) => {
        job.status = status;
      });
    },
  });
  return reply;
}
