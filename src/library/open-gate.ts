import { z } from "zod";
import type { Check } from "../checks/check.ts";
import { callOptionsFor } from "../conversation/placement.ts";
import { DIALECT_NAMES, type DialectName, type ToolCall } from "../core/actions.ts";
import { cancelled, GravlockError, toGravlockError } from "../core/errors.ts";
import { expandPath } from "../core/folders.ts";
import { currentHost } from "../core/host.ts";
import { loadSettings } from "../core/settings.ts";
import { describeIssues } from "../core/wording.ts";
import { hasTool } from "../dialects/index.ts";
import { AGENT_ROOT } from "../gate/agent-paths.ts";
import type { Handled } from "../gate/call-report.ts";
import type { CustomFunction } from "../gate/functions.ts";
import { CustomFunctions } from "../gate/functions.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { openMemoryLedger } from "../ledger/open.ts";
import type { PolicyData } from "../policy/data.ts";
import { gateFor, scopeOf } from "../runs/gate.ts";
import { type AgentEnding, Judge } from "../runs/judge.ts";
import type { Report } from "../runs/report.ts";
import { Run } from "../runs/run.ts";
import { Services } from "../runs/services.ts";
import { rootsOf } from "../workspace/roots.ts";

export interface LibraryGateOptions {
  /** The folder that the agent works on. In its calls, `/workspace` means this too. */
  workspace: string;
  /** Unless given, the one that a rollout chooses, or with none `antigravity-2026-09`. */
  dialect?: DialectName;
  /** Your own id for a conversation that spans runs. A rollout keeps those runs in one cohort. */
  conversation?: string;
  /** `stage`, the default, works on a disposable copy; `live` on the workspace; `shadow` executes nothing. */
  mode?: "shadow" | "stage" | "live";
  /** Added to the policy in the user's config and the workspace's .gravlock.json. */
  policy?: PolicyData;
  functions?: readonly CustomFunction[];
  /** `memory` keeps the record off the disk, for tests. Its changes cannot be applied or undone. */
  ledger?: "memory";
}

/** One run. */
export interface LibraryGate {
  /** The id for `gravlock runs`, `apply` and `undo`. */
  readonly run: string;
  /** The runtime that a rollout chose, as `backend:id`. Start the agent with that id. */
  readonly runtime: string | null;
  readonly dialect: DialectName;
  /** Where the run's files are: in `stage` mode, the stage. */
  readonly folder: string;
  /** Judges, records and performs one call. A refusal is a result, not a rejection. */
  handle(call: ToolCall): Promise<Handled>;
  /** Ends the run with its verdict. `verify` is a shell command, which is run with and without the change. */
  finish(ending?: {
    agentStatus?: string | null;
    verify?: string;
    junit?: string;
    expect?: "fix";
  }): Promise<Report>;
  /** Removes the stage and closes the ledger. A run that was not finished is recorded as cancelled. */
  close(): Promise<void>;
}

const optionsSchema = z.strictObject({
  workspace: z.string().min(1),
  dialect: z.enum(DIALECT_NAMES).optional(),
  conversation: z.string().optional(),
  mode: z.enum(["shadow", "stage", "live"]).default("stage"),
  policy: z.unknown().optional(),
  functions: z
    .array(z.object({ name: z.string().min(1), schema: z.custom(Boolean), handler: z.function() }))
    .optional(),
  ledger: z.literal("memory").optional(),
});
const callSchema = z.object({ id: z.string().optional(), name: z.string() });
const endingSchema = z
  .strictObject({
    agentStatus: z.string().nullish(),
    // A shell runs a blank command with success, which would count as a passed check.
    verify: z.string().trim().min(1, "must not be blank").optional(),
    junit: z.string().min(1).optional(),
    expect: z.literal("fix").optional(),
  })
  .refine(({ verify, junit, expect }) => verify ?? !(junit ?? expect), "junit and expect need verify");

/** Opens a run in which an agent's tool calls become checked, recorded actions. */
export async function openGate(options: LibraryGateOptions): Promise<LibraryGate> {
  const { mode, policy, ledger, conversation, ...given } = checked(optionsSchema, options, "openGate");
  const host = currentHost();
  const named = expandPath(given.workspace, host);
  const workspace = rootsOf([named], [], host).usual;
  const services = new Services(host, loadSettings(host));
  const stop = new AbortController();
  const run = new Run(services, { kind: "gate", workspace, signal: stop.signal });
  let memory: Ledger | undefined;
  const release = () => Promise.all([memory?.close(), services.close()]);
  try {
    memory = ledger && (await openMemoryLedger(services));
    await run.start(memory);
    const { callOptions, runtime = null } = await callOptionsFor(run, { named: given.dialect, conversation });
    const { dialect } = callOptions;
    const functions = new CustomFunctions(options.functions, (name) => hasTool(dialect, name));
    const scope = await scopeOf(run, policy);
    const gate = await gateFor(run, { mode, functions, agentRoots: [named, AGENT_ROOT] }, scope);
    const conclude = async (check: Check | undefined, ending: AgentEnding) => {
      const judge = new Judge(run, scope, check);
      return judge.conclude(await judge.assess(await gate.work(), ending));
    };
    let finishing: Promise<Report> | undefined;
    let closing: Promise<void> | undefined;
    const requireOpen = () => {
      if (finishing) throw new GravlockError("invalid_usage", "This run has ended.", "Open a new gate.");
    };
    return {
      run: run.id,
      runtime,
      dialect,
      folder: gate.folder,
      async handle(call) {
        requireOpen();
        checked(callSchema, call, "handle");
        return gate.handle(call, callOptions);
      },
      async finish(ending = {}) {
        requireOpen();
        const { agentStatus = null, verify, ...more } = checked(endingSchema, ending, "finish");
        const check =
          verify === undefined ? undefined : ({ command: verify, chosenBy: "program", ...more } as const);
        finishing = endWith(run, conclude(check, { agentStatus }));
        return finishing;
      },
      close() {
        closing ??= (async () => {
          if (!finishing) stop.abort();
          // The change so far is stored all the same, since a live one must stay open to undo.
          finishing ??= endWith(run, conclude(undefined, { error: cancelled() }));
          await finishing.catch(() => {});
          await release();
        })();
        return closing;
      },
    };
  } catch (thrown) {
    const error = toGravlockError(thrown);
    await run.end(error);
    await release();
    throw error;
  }
}

/** Ends the run once it has its verdict. Ending it can add notices of its own. */
async function endWith(run: Run, concluded: Promise<Report>): Promise<Report> {
  try {
    const report = await concluded;
    await run.end();
    return { ...report, notices: run.notices };
  } catch (thrown) {
    const error = toGravlockError(thrown);
    await run.end(error);
    throw error;
  }
}

function checked<T>(schema: z.ZodType<T>, given: unknown, where: string): T {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  throw new GravlockError(
    "invalid_usage",
    `${where}: ${describeIssues(parsed.error)}.`,
    "See docs/guides/library.md.",
  );
}
