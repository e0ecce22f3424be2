import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { TRAITS } from "../../backends/traits.ts";
import type { Delivery } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import type { BackendName, Usage } from "../../core/runtime.ts";
import { named } from "../../rollout/assign.ts";
import { moveRollout, readRollout } from "../../rollout/switch.ts";
import { personAt } from "../../runs/person.ts";
import { perform } from "../../runs/run.ts";
import type { Services } from "../../runs/services.ts";
import { type Delegation, delegate } from "../../tasks/delegate/index.ts";
import { writeBundle } from "../records/bundle.ts";
import type { SuiteTask } from "./suite.ts";

/** One task on one runtime. */
export interface TaskResult {
  result: "passed" | "failed" | "skipped";
  reason: string;
  run?: string;
  delivery?: Delivery | null;
  calls?: number;
  refusedCalls?: number;
  usage?: Usage | null;
  durationMs?: number;
  /** The folder that holds its evidence. */
  bundle?: string;
}

export interface SuiteResult {
  stable: string;
  candidate: string;
  /** Whether the candidate passed every task that it could be given. The stable runtime is there to compare with. */
  passed: boolean;
  tasks: { name: string; stable: TaskResult; candidate: TaskResult; sameChange: boolean }[];
  evidence: string;
}

interface SuiteRequest {
  tasks: readonly SuiteTask[];
  /** Where the evidence goes. */
  folder: string;
  signal: AbortSignal;
  onTask(name: string): void;
}

/** Gives each task to both runtimes, side by side and each in a disposable project, and notes the result. */
export async function checkRollout(services: Services, request: SuiteRequest): Promise<SuiteResult> {
  const ledger = await services.ledger();
  const rollout = await readRollout(ledger);
  if (!rollout?.trial) {
    throw new GravlockError(
      "not_applicable",
      "There is no candidate to check.",
      "Name one with `gravlock rollout set`.",
    );
  }
  const names = { stable: rollout.stable, candidate: rollout.trial.candidate };
  const tasks: SuiteResult["tasks"] = [];
  for (const task of request.tasks) {
    request.onTask(task.name);
    const side = (cohort: keyof typeof names) =>
      tryTask(services, task, names[cohort], { ...request, folder: join(request.folder, task.name, cohort) });
    const [stable, candidate] = await Promise.all([side("stable"), side("candidate")]);
    request.signal.throwIfAborted();
    const sameChange = Boolean(stable.diff) && stable.diff === candidate.diff;
    tasks.push({ name: task.name, stable: stable.attempt, candidate: candidate.attempt, sameChange });
  }
  const results = tasks.map(({ candidate }) => candidate.result);
  const passed = results.includes("passed") && !results.includes("failed");
  const lastCheck = { ...names, passed, at: services.host.now().getTime() };
  const move = { action: "check", runtime: names.candidate, why: passed ? "passed" : "failed" } as const;
  await moveRollout(
    ledger,
    personAt(services),
    (current) => current && { ...move, next: { ...current, lastCheck } },
  );
  return { ...names, passed, tasks, evidence: request.folder };
}

async function tryTask(
  services: Services,
  task: SuiteTask,
  name: string,
  { folder, signal }: SuiteRequest,
): Promise<{ attempt: TaskResult; diff?: string }> {
  const { runtime } = named(name);
  const obstacle = task.needsCommands && (await obstacleToCommands(services, runtime.backend));
  if (obstacle) return { attempt: { result: "skipped", reason: obstacle } };
  const project = services.system.scratch("check");
  try {
    for (const [path, content] of Object.entries(task.files)) {
      mkdirSync(dirname(join(project.path, path)), { recursive: true });
      writeFileSync(join(project.path, path), content);
    }
    const startedAt = Date.now();
    const request = {
      task: task.task,
      verify: task.verify,
      attempts: 1,
      by: "command line",
      runtime,
    } as const;
    const options = { kind: "rollout-check", workspace: project.path, prompt: task.task, signal };
    const ending = await perform(services, options, (run) => delegate(request, run));
    const durationMs = Date.now() - startedAt;
    const { folder: bundle, missing } = await writeBundle(await services.ledger(), ending.run, folder);
    const facts = { run: ending.run, durationMs, bundle };
    if (ending.error)
      return { attempt: { ...facts, result: "failed", reason: ending.error.message, delivery: "error" } };
    const { delivery, reason, calls, agent, diff } = ending.result;
    const refusedCalls = calls.filter(({ outcome }) => outcome === "refused").length;
    const result = isDone(task, ending.result) && missing.length === 0 ? "passed" : "failed";
    const why = [reason, ...missing].join(" ");
    return {
      attempt: {
        ...facts,
        result,
        reason: why,
        delivery,
        calls: calls.length,
        refusedCalls,
        usage: agent?.usage,
      },
      diff,
    };
  } finally {
    await project.remove();
  }
}

function isDone(
  { altersTests, verify: command }: SuiteTask,
  { delivery, verify, files }: Delegation,
): boolean {
  if (delivery === "verified") return true;
  const sparesCheck = files.every(({ path }) => !command.includes(path));
  return altersTests === true && delivery === "unverified" && verify?.passed === true && sparesCheck;
}

async function obstacleToCommands(services: Services, backend: BackendName): Promise<string | undefined> {
  if (TRAITS[backend].hasOwnShell) {
    return services.settings.approvalMode === "yolo"
      ? undefined
      : `${backend} may run commands only in yolo.`;
  }
  const probed = await services.sandbox();
  return "unavailable" in probed ? probed.unavailable : undefined;
}
