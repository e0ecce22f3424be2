import type { Command } from "commander";
import { z } from "zod";
import { describeManifest } from "../../context/manifest.ts";
import { packContext } from "../../context/pack.ts";
import { GravlockError } from "../../core/errors.ts";
import { gather } from "../../runs/gather.ts";
import { recoverIfNeeded } from "../../runs/recover.ts";
import { askArguments, brainstormArguments } from "../../tasks/arguments.ts";
import { editRequest } from "../../tasks/ask/change-mode/prompt.ts";
import type { Answer, Question } from "../../tasks/ask/index.ts";
import { presentAnswer } from "../../tasks/ask/present.ts";
import { addTaskOptions, parseOptions } from "../options.ts";
import { EXIT, type Shell } from "../shell.ts";
import { readPrompt } from "../stdin.ts";
import { printable } from "../terminal.ts";

const askOptions = askArguments.extend({ continue: z.boolean().optional(), dryRun: z.boolean().optional() });

const ANSWERING = {
  streams: true,
  present: presentAnswer,
  status: (answer: Answer) => (answer.partial ? EXIT.failed : EXIT.done),
};

export function register(program: Command, shell: Shell): void {
  addTaskOptions(program.command("ask"), askArguments, "prompt")
    .description("Ask about files: gravlock ask '@src explain the error handling'")
    .argument(
      "[prompt...]",
      "The question. Piped input is attached to it, or is the question if there is none",
    )
    .option("-c, --continue", "Continue this workspace's latest conversation")
    .option("--dry-run", "Print what would be sent, and send nothing")
    .action((words: string[], options: object) => askCommand(shell, words, options));

  addTaskOptions(program.command("brainstorm"), brainstormArguments, "prompt")
    .description("Come up with ideas for a challenge")
    .argument(
      "[prompt...]",
      "The challenge. Piped input is attached to it, or is the challenge if there is none",
    )
    .action((words: string[], options: object) => brainstormCommand(shell, words, options));
}

async function askCommand(shell: Shell, words: string[], options: object): Promise<void> {
  const { prompt, pasted } = await readPrompt(shell, words);
  const request = { ...parseOptions(askOptions, { ...options, prompt }), pasted };
  const workspace = shell.workspace(request.workspace);
  if (request.dryRun) return dryRun(shell, request.changeMode ? editRequest(request) : request, workspace);
  if (request.continue) request.session = await latestSession(shell, request.session, workspace);
  if (request.changeMode) return proposeCommand(shell, request, workspace);

  const [{ runTask }, { ask }] = await Promise.all([
    import("../run-task.ts"),
    import("../../tasks/ask/index.ts"),
  ]);
  const work = ask.bind(undefined, request);
  await runTask(shell, { ...ANSWERING, kind: "ask", workspace, prompt, work });
}

async function proposeCommand(
  shell: Shell,
  question: Question,
  workspace: string | undefined,
): Promise<void> {
  const [{ runTask }, { exitStatusOf }, { propose }, { presentProposal }] = await Promise.all([
    import("../run-task.ts"),
    import("../verdict.ts"),
    import("../../tasks/ask/change-mode/index.ts"),
    import("../../tasks/ask/change-mode/present.ts"),
  ]);
  await runTask(shell, {
    kind: "propose",
    workspace,
    prompt: question.prompt,
    work: (run) => propose(question, run),
    present: (proposal) => presentProposal(proposal, ({ change }) => `To land it: gravlock apply ${change}`),
    status: (proposal) => exitStatusOf(proposal, true),
  });
}

async function brainstormCommand(shell: Shell, words: string[], options: object): Promise<void> {
  const { prompt, pasted } = await readPrompt(shell, words);
  const request = { ...parseOptions(brainstormArguments, { ...options, prompt }), pasted };
  const workspace = shell.workspace(request.workspace);
  const [{ runTask }, { brainstorm }] = await Promise.all([
    import("../run-task.ts"),
    import("../../tasks/brainstorm/index.ts"),
  ]);
  const work = brainstorm.bind(undefined, request);
  await runTask(shell, { ...ANSWERING, kind: "brainstorm", workspace, prompt, work });
}

async function dryRun(shell: Shell, question: Question, workspace: string | undefined): Promise<void> {
  shell.notify(await recoverIfNeeded(shell.services, shell.signal));
  const context = await gather(
    { ...question, maxBytes: Number.POSITIVE_INFINITY },
    { services: shell.services, workspace, signal: shell.signal },
  );
  const everything = {
    maxTextBytes: Number.POSITIVE_INFINITY,
    maxMediaBytes: Number.POSITIVE_INFINITY,
    mediaTypes: context.media.map(({ mimeType }) => mimeType),
  };
  const { text, manifest, notices } = packContext(context, everything);
  if (shell.json) shell.result({ text, manifest, notices }, "");
  // Not through `result`, which would add a final newline.
  else process.stdout.write(printable(text, process.stdout));
  shell.say(`${process.stdout.isTTY ? "\n" : ""}${describeManifest(manifest)}`);
  shell.notify(notices);
}

async function latestSession(
  shell: Shell,
  named: string | undefined,
  workspace: string | undefined,
): Promise<string> {
  if (named)
    throw new GravlockError(
      "invalid_usage",
      "--continue and --session both choose a conversation.",
      "Give one.",
    );
  const session = await (await shell.services.ledger()).sessions.latest(workspace ?? null);
  if (session) return session.id;
  throw new GravlockError(
    "unknown_session",
    "This workspace has no conversation yet.",
    "Ask without --continue first.",
  );
}
