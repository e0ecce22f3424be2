import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { z } from "zod";
import { BASIC_SUITE } from "../../admin/rollout/basic-suite.ts";
import { presentCheck, presentStatus, presentSwitch } from "../../admin/rollout/present.ts";
import { type RolloutStatus, rolloutStatus } from "../../admin/rollout/status.ts";
import { readSuite } from "../../admin/rollout/suite.ts";
import { TRAITS } from "../../backends/traits.ts";
import { GravlockError } from "../../core/errors.ts";
import { expandPath } from "../../core/folders.ts";
import { parseRuntime, runtimeName } from "../../core/runtime.ts";
import { dialectOfAgent } from "../../dialects/index.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { named } from "../../rollout/assign.ts";
import {
  clearRollout,
  promote,
  type RolloutActor,
  type RolloutPlan,
  rollBack,
  setRollout,
} from "../../rollout/controls.ts";
import { checkOf, type Rollout, readRollout } from "../../rollout/switch.ts";
import { personAt } from "../../runs/person.ts";
import { jsonOption, parseOptions } from "../options.ts";
import { EXIT, type Shell } from "../shell.ts";

const MAX_RUNTIME_CHARS = 200;

const runtime = (flag: string) =>
  z
    .string()
    .max(MAX_RUNTIME_CHARS)
    .transform((typed) => runtimeName(parseRuntime(typed, flag)));
const percent = z
  .string()
  .regex(/^\d+(\.\d+)?%?$/, "must be a number from 0 to 100")
  .transform(Number.parseFloat)
  .pipe(z.number().max(100));
const planSchema = z
  .object({
    stable: runtime("--stable"),
    candidate: runtime("--candidate"),
    phase: z.enum(["shadow", "canary"]),
    percent,
    onUnreadable: z.enum(["stable", "queue"]),
    maxFailurePercent: percent,
    minRuns: z.coerce.number().int().min(1).max(10_000),
  })
  .partial();

const MOVES = [
  ["promote", "Make the candidate the stable runtime", promote],
  ["clear", "End the rollout, so that the settings choose again", clearRollout],
] as const;

export function register(program: Command, shell: Shell): void {
  const rollout = program.command("rollout").description("Move to a new runtime by shadow, check and canary");
  const command = (name: string, description: string, isDefault = false) =>
    rollout.command(name, { isDefault }).description(description).addOption(jsonOption());

  command("set", "Start a trial, or adjust the one in progress")
    .option("--stable <runtime>", "backend:id, such as agent:antigravity-preview-05-2026")
    .option("--candidate <runtime>", "The runtime on trial")
    .addOption(new Option("--phase <phase>", "shadow at first").choices(["shadow", "canary"]))
    .option("--percent <n>", "The candidate's share of runs in a canary (10 at first)")
    .addOption(
      new Option(
        "--on-unreadable <where>",
        "Who gets a call that the candidate cannot read (stable at first)",
      ).choices(["stable", "queue"]),
    )
    .option(
      "--max-failure-percent <n>",
      "Roll back past this share of incompatible or failed runs (20 at first)",
    )
    .option("--min-runs <n>", "The fewest runs to judge that by (10 at first)")
    .action(async (options: object) => {
      const plan = parseOptions(planSchema, options);
      await move(shell, (ledger, actor) => setRollout(ledger, plan, actor), plan);
    });

  command("check", "Run a small set of tasks on both runtimes, and compare them")
    .argument("[suite]", "A JSON file of tasks (default: the built-in four)")
    .option("--out <dir>", "A new folder for the evidence (default: in gravlock's state)")
    .action((suite: string | undefined, { out }: { out?: string }) => check(shell, suite, out));

  command("status", "Show the switch, the trial's figures and when each dialect was last seen", true).action(
    async () => {
      const status = await rolloutStatus(await shell.services.ledger());
      shell.result(status, presentStatus(status));
    },
  );

  command("rollback", "Drop the candidate, or take back the last promotion")
    .argument("[runtime]", "Roll back this runtime or none")
    .option("--reason <text>", "For the record")
    .action((typed: string | undefined, { reason }: { reason?: string }) => {
      const expected = typed === undefined ? undefined : runtimeName(parseRuntime(typed, "The runtime"));
      return move(shell, (ledger, actor) => rollBack(ledger, { ...actor, why: reason }, expected));
    });

  for (const [name, description, act] of MOVES) {
    command(name, description)
      .option("--reason <text>", "For the record")
      .action(({ reason }: { reason?: string }) =>
        move(shell, (ledger, actor) => act(ledger, { ...actor, why: reason })),
      );
  }
}

async function move(
  shell: Shell,
  act: (ledger: Ledger, actor: RolloutActor) => Promise<unknown>,
  plan: RolloutPlan = {},
): Promise<void> {
  const ledger = await shell.services.ledger();
  const before = await readRollout(ledger);
  await act(ledger, { by: personAt(shell.services), now: shell.host.now().getTime() });
  const status = await rolloutStatus(ledger);
  const notices = [...noticesOn(plan, status), ...warningsOn(before, status)];
  shell.notify(notices);
  shell.result({ ...status, notices }, presentSwitch(status));
}

function noticesOn({ stable, candidate, percent }: RolloutPlan, { phase }: RolloutStatus): string[] {
  const notices = [stable, candidate].flatMap((name) => {
    if (name === undefined) return [];
    const { runtime, dialect } = named(name);
    const isUnknown =
      TRAITS[runtime.backend].idNames !== "model" && runtime.id && !dialectOfAgent(runtime.id);
    return isUnknown ? [`This version does not know ${name}, and will read its calls as ${dialect}.`] : [];
  });
  if (percent !== undefined && phase === "shadow")
    notices.push("--percent has no effect until --phase canary.");
  return notices;
}

function warningsOn(before: Rollout | undefined, after: RolloutStatus): string[] {
  const isPromoted =
    before !== undefined && before.trial?.candidate === after.stable && after.candidate === null;
  const [candidate, check] = isPromoted ? [after.stable, checkOf(before)] : [after.candidate, after.check];
  if ((!isPromoted && after.phase !== "canary") || check?.passed) return [];
  const advice = isPromoted ? "`gravlock rollout rollback` takes it back." : "Run `gravlock rollout check`.";
  return [`Warning: ${candidate} now serves real runs without a passed check. ${advice}`];
}

async function check(shell: Shell, suite: string | undefined, out: string | undefined): Promise<void> {
  const { services, host, signal } = shell;
  const tasks = suite === undefined ? BASIC_SUITE : readSuite(expandPath(suite, host));
  const stamp = host.now().toISOString().replaceAll(":", "-");
  const folder =
    out === undefined ? join(services.settings.folders.state, "checks", stamp) : expandPath(out, host);
  if (existsSync(folder) && (!statSync(folder).isDirectory() || readdirSync(folder).length > 0)) {
    throw new GravlockError(
      "already_exists",
      `${folder} is not an empty folder.`,
      "Name a new folder for the evidence.",
    );
  }
  const { checkRollout } = await import("../../admin/rollout/check.ts");
  const result = await checkRollout(services, {
    tasks,
    folder,
    signal,
    onTask: (name) => shell.say(`Running ${name}`),
  });
  shell.result(result, presentCheck(result));
  shell.status = result.passed ? EXIT.done : EXIT.failed;
}
