import { posix } from "node:path";
import type { FileChange } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import { runOnStage } from "../executor/run-command.ts";
import { judge } from "../policy/index.ts";
import { isTestFile } from "../policy/tests.ts";
import { foldersTo } from "../workspace/relative-path.ts";
import { refusalOf } from "./judge-change.ts";
import { stageFor } from "./places/staged.ts";
import type { Recorder } from "./record.ts";
import type { VerifyReport } from "./report.ts";
import type { GateScope } from "./scope.ts";

export interface Check extends Pick<VerifyReport, "command" | "chosenBy"> {
  network?: boolean;
}

const SHOWN_CHARS = 4000;
const CHECK_SCRIPT = /(^|[._-])(check|verify|validate|test|ci)s?([._-]|$)/i;
/** A leading `../` or `$PWD/`, and a final slash. */
const PATH_TRIMMINGS = /^(\.\.\/|\$[\w{}]+\/)+|\/$/g;

/** Refuses a check that a calling model chose, unless policy would let an agent run it. */
export async function admitCheck({ command, chosenBy }: Check, scope: GateScope): Promise<void> {
  if (chosenBy !== "caller") return;
  const decision = judge(scope.policy, {
    kind: "command",
    command,
    sandboxed: Boolean(await scope.sandbox()),
  });
  if (decision.verdict === "allow") return;
  const { code, reason } = refusalOf(decision);
  const remedy = "Name another check, or have the user set `verify` for this workspace in their config.json.";
  throw new GravlockError(code, `The verify command cannot run. ${reason}`, remedy);
}

/**
 * Runs the check on a fresh copy of the workspace that holds the change and nothing else. So what the check
 * writes is no part of the change, and nothing that the agent left beside the change can make it pass.
 */
export async function runCheck(
  check: Check,
  files: readonly FileChange[],
  scope: GateScope,
  recorder: Recorder,
): Promise<VerifyReport> {
  const { command, chosenBy, network } = check;
  await admitCheck(check, scope);
  if (!(await scope.sandbox())) scope.notify("No OS sandbox works here, so the check ran unconfined.");
  const stage = await stageFor(scope, { isShared: true, withHidden: true });
  try {
    await stage.restore(files);
    const { exitCode, stdout, stderr } = await runOnStage(
      stage,
      { command, timeoutMs: scope.settings.timeoutMs },
      { ...scope, sandbox: await scope.sandbox(), network },
    );
    const facts = { command, chosenBy, passed: exitCode === 0, exitCode };
    const streams = [stdout, stderr].map((text) => text.trimEnd()).filter((text) => text !== "");
    await recorder.after({ type: "verify", ...facts }, { output: streams.join("\n") });
    return { ...facts, output: streams.map((text) => endOf(text, SHOWN_CHARS / streams.length)).join("\n") };
  } finally {
    await stage.remove();
  }
}

/**
 * Changed files that the check itself runs, as in `./check.sh` or `cd app && sh check.sh`. Tests are left to
 * `weakensTests`, which knows what may be added to one.
 */
export function scriptsOf({ command }: Check, files: readonly FileChange[]): string[] {
  const typed = command.replaceAll("\\", "/").split(/[\s"';&|()=]+/);
  const words = new Set(typed.map((word) => posix.normalize(word).replace(PATH_TRIMMINGS, "")));
  const isNamed = (path: string) =>
    words.has(path) ||
    foldersTo(path).some((folder) => words.has(folder) && words.has(path.slice(folder.length + 1)));
  const isScript = (path: string) =>
    CHECK_SCRIPT.test(posix.basename(path)) && !isTestFile(path) && isNamed(path);
  return files.filter(({ path, before }) => before !== null && isScript(path)).map(({ path }) => path);
}

function endOf(text: string, chars: number): string {
  return text.length <= chars ? text : `[…]${text.slice(-chars)}`;
}
