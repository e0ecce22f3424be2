import type { GravlockError } from "../core/errors.ts";
import { DEFAULT_PAGE_BYTES, type Document } from "../present/pages.ts";
import { PARTIAL_LABEL, replyTo } from "../present/reply.ts";
import { recoverIfNeeded } from "../runs/recover.ts";
import { type Ending, perform, type Run } from "../runs/run.ts";
import { EXIT, type Shell } from "./shell.ts";
import { LiveView } from "./terminal.ts";

export interface TaskCommand<T> {
  kind: string;
  workspace: string | undefined;
  prompt?: string;
  /** Whether the model's text is the result, and so worth showing as it comes. */
  streams?: boolean;
  work(run: Run): Promise<T>;
  present(result: T): Document;
  /** Fields that its --json document has even when the task fails outright. */
  ifFailed?(error: GravlockError): object;
  /** The exit status, where it is more than done or failed. */
  status?(result: T): number;
}

/** Runs a task in the foreground: the result goes to stdout, and all else to stderr. */
export async function runTask<T extends object>(shell: Shell, task: TaskCommand<T>): Promise<void> {
  const { kind, workspace, prompt, present } = task;
  const view = new LiveView((task.streams ?? false) && !shell.json);
  const keep = (ending: Ending<T>) => JSON.stringify(replyTo(kind, ending, present, DEFAULT_PAGE_BYTES));
  const options = { kind, workspace, prompt, signal: shell.signal, onEvent: view.show.bind(view), keep };
  const ending = await perform(shell.services, options, async (run) => {
    run.notify(...(await recoverIfNeeded(run.services, run.signal)));
    return task.work(run);
  });
  const shown = view.finish().trim();
  const { run, notices, session } = ending;
  shell.notify(notices);

  if (ending.error) {
    const partial = ending.error.partialText?.trim();
    if (partial && !shell.json)
      shell.say(partial === shown ? "The answer above is partial." : `${PARTIAL_LABEL}\n${partial}`);
    shell.fail(ending.error, { run, ...task.ifFailed?.(ending.error), session, notices });
    if (session) shell.say(`session: ${session}`);
    return;
  }
  const document = present(ending.result);
  const text = [document.heading?.(1, 1), ...document.blocks].filter(Boolean).join("\n\n");
  shell.result({ run, ...ending.result, notices }, text === shown ? "" : text);
  if (!shell.json) shell.say(document.footer ?? "");
  shell.status = task.status?.(ending.result) ?? (document.failed ? EXIT.failed : EXIT.done);
}
