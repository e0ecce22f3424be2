import { type Command, Option } from "commander";
import { z } from "zod";
import { DEFAULT_AGENT } from "../../backends/models.ts";
import { onAbort } from "../../core/abort.ts";
import { DEFAULT_DIALECT, DIALECT_NAMES } from "../../core/actions.ts";
import { count, excerpt } from "../../core/wording.ts";
import { nextStep } from "../../present/report.ts";
import { GATE_MODES } from "../../tasks/common-arguments.ts";
import type { InteractionReport, WorkerRequest } from "../../tasks/worker/request.ts";
import { requireWorkspace } from "../../workspace/roots.ts";
import { parseOptions, workspaceOption } from "../options.ts";
import type { Shell } from "../shell.ts";
import { onSecondSignal } from "../signals.ts";

const workerOptions = z.object({
  workspace: z.string().optional(),
  dialect: z.enum(DIALECT_NAMES).optional(),
  mode: z.enum(GATE_MODES),
  verify: z.string().trim().optional(),
  create: z.boolean().optional(),
});

export function register(program: Command, shell: Shell): void {
  program
    .command("worker")
    .description(
      "Experimental: run the managed agent's tool calls here, with the key in GEMINI_ENVIRONMENT_KEY",
    )
    .addOption(workspaceOption())
    .addOption(
      new Option(
        "--dialect <name>",
        `How to read calls (default: the rollout's, or ${DEFAULT_DIALECT})`,
      ).choices(DIALECT_NAMES),
    )
    .addOption(
      new Option("--mode <mode>", "Run nothing, work on a copy, or edit the workspace")
        .choices(GATE_MODES)
        .default("stage"),
    )
    .option("--verify <command>", "The check to run when an interaction ends")
    .addOption(
      new Option("--create", "Make a self-hosted environment, print its id and key, and exit").conflicts([
        "workspace",
        "dialect",
        "mode",
        "verify",
      ]),
    )
    .option("--json", "Print one line of JSON for each verdict")
    .action((typed: object) => {
      const options = parseOptions(workerOptions, typed);
      return options.create ? create(shell) : serve(shell, options);
    });
}

async function create(shell: Shell): Promise<void> {
  const { createEnvironment } = await import("../../backends/gemini-api/worker/lease-queue.ts");
  const { id, key } = await createEnvironment(shell.services, shell.signal);
  shell.result({ id, key }, `id: ${id}\nkey: ${key}`);
  shell.say(`Google shows this key only once, and gravlock does not store it. Next:
  1. Put it in GEMINI_ENVIRONMENT_KEY, and run \`gravlock worker\` in your project.
  2. POST /v1beta/interactions with ${JSON.stringify({ agent: DEFAULT_AGENT, environment: id, input: "TASK" })}
  3. When you are done with it, DELETE /v1beta/environments/${id}`);
}

async function serve(shell: Shell, options: z.infer<typeof workerOptions>): Promise<void> {
  shell.jsonIndent = 0;
  const { mode, dialect, verify } = options;
  const workspace = requireWorkspace(shell.workspace(options.workspace));
  const { work } = await import("../../tasks/worker/index.ts");
  const stopNow = new AbortController();
  onAbort(shell.signal, () => {
    shell.say("Stopping once the work in hand is done. Signal again to end it now.");
    onSecondSignal(() => stopNow.abort());
  });
  const request: WorkerRequest = {
    workspace,
    mode,
    dialect,
    verify,
    stop: shell.signal,
    stopNow: stopNow.signal,
    onStatus: (line) => shell.say(line),
    onVerdict: (verdict) => show(shell, verdict, mode),
  };
  await work(request, shell.services);
}

function show(shell: Shell, verdict: InteractionReport, mode: WorkerRequest["mode"]): void {
  const { run, interaction, delivery, reason, calls, notices } = verdict;
  shell.notify(notices);
  const next = nextStep(verdict, "command line", mode === "live");
  const head = `${delivery ?? "shadow"}: run ${run}, interaction ${interaction}, ${count(calls.length, "call")}.`;
  shell.result(verdict, excerpt([head, reason, next].filter(Boolean).join(" ")).replace(/\s+/g, " "));
}
