import type { VerifyReport } from "../../checks/check.ts";
import type { CheckVerdict } from "../../checks/check-verdict.ts";
import { isProse } from "../../checks/languages.ts";
import { NO_EVIDENCE, type Verdict, verdictOn } from "../../checks/verdict.ts";
import type { FileChange } from "../../core/change.ts";
import { count, some } from "../../core/wording.ts";
import { checkerFor, recordCheck } from "../../gate/check.ts";
import { reportOn } from "../../gate/file-report.ts";
import { Recorder } from "../../gate/record.ts";
import type { FileReport } from "../../gate/report.ts";
import { chooseCheck } from "../../runs/check.ts";
import { scopeOf } from "../../runs/gate.ts";
import type { Run } from "../../runs/run.ts";
import { gitChange } from "../../workspace/git/diff.ts";
import type { VerifyArguments } from "./definition.ts";

export interface Verification extends Verdict {
  files: FileReport[];
  verify: VerifyReport | null;
  /** Whether a gate in CI should let the change through. */
  accepted: boolean;
}

/** Gives the verdict on a change that git sees, whoever made it. It writes to neither the files nor `.git`. */
export async function verify(
  request: VerifyArguments & { by: "command line" | "caller" },
  run: Run,
): Promise<Verification> {
  const scope = await scopeOf(run);
  const { system, workspace, signal } = scope;
  const change = await gitChange({ system, folder: workspace, signal }, request);
  const check = await chooseCheck(request, scope);
  const isShown = ({ path }: { path: string }) => request.by !== "caller" || !scope.isHidden(path);
  const mayStage = (file: FileChange) => check?.chosenBy !== "caller" || isShown(file);
  const files = change.files.filter(mayStage);
  const recorder = new Recorder(scope);

  let judgement: CheckVerdict | undefined;
  if (check && files.length > 0) {
    run.status(`Running ${check.command}`);
    const toIndex = change.unstaged.filter(mayStage).map((file) => ({ ...file, after: file.before }));
    const checker = await checkerFor({ ...check, isReadByModel: request.by === "caller" }, scope, {
      ground: toIndex,
      isStaged: request.staged || request.base !== undefined,
    });
    run.atEnd(() => checker.close());
    judgement = await checker.judge(files);
    await recordCheck(judgement, scope, recorder);
  }

  const hidden = change.files.length - files.length + change.unread.filter((file) => !isShown(file)).length;
  const unjudged = [
    ...change.unread.filter(isShown).map(({ path, reason }) => `${path} (${reason})`),
    ...(hidden > 0 ? [count(hidden, "hidden file")] : []),
  ];
  const gap = unjudged.length > 0 ? `it could not compare ${some(unjudged)}` : recorder.gap;
  if (unjudged.length > 0) run.notify(`These changed too, and were not judged: ${some(unjudged)}.`);
  const verdict = verdictOn({ ...NO_EVIDENCE, files: files.length + unjudged.length, check: judgement, gap });
  const { delivery, reason } = verdict;
  const report = judgement?.report ?? null;
  run.conclude({
    delivery,
    reason,
    verify: report ? { command: report.command, passed: report.passed } : undefined,
    evidenceComplete: recorder.gap === undefined,
  });
  const needsNoProof = gap === undefined && files.every(isProse) && !report?.tests.lost.length;
  const isUnproved = delivery === "unverified" || (delivery === "no_change" && !check?.expect);
  return {
    ...verdict,
    files: files.filter(isShown).map((file) => reportOn(file)),
    verify: report,
    accepted: delivery === "verified" || (isUnproved && needsNoProof),
  };
}
