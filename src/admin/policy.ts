import { type DialectName, type EditAction, isEdit, type Step, type ToolCall } from "../core/actions.ts";
import type { FileChange } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import { normalizeToolCall } from "../dialects/index.ts";
import { diffOf } from "../executor/diff.ts";
import { planEdit } from "../executor/plan-edit.ts";
import { readVersion } from "../executor/read-version.ts";
import { AGENT_ROOT, AgentPaths, locate, namesOf } from "../gate/agent-paths.ts";
import { ranked, UNRESTRICTED } from "../policy/decision.ts";
import { type Decision, explain, judge, type Policy, type PolicySubject } from "../policy/index.ts";
import { BOUNDARY } from "../policy/paths.ts";
import { columns, oneLine } from "../present/columns.ts";
import { loadPolicy } from "../runs/load-policy.ts";
import type { Services } from "../runs/services.ts";
import type { ConfinedPath } from "../workspace/confine.ts";
import { statsAt } from "../workspace/stats.ts";

export type PolicyQuestion =
  | { kind: "read" | "write" | "command" | "function"; text: string }
  | { kind: "call"; call: ToolCall; dialect?: DialectName };

interface QuestionScope {
  services: Services;
  workspace: string;
  policy: Policy;
  paths: AgentPaths;
  notices: string[];
}

/** The decision, and what it rests on. */
interface PolicyAnswer extends Decision {
  /** Every rule that matches, the deciding one first. */
  matches: Decision[];
  notices: string[];
}

/** What policy would say if an agent tried this in the workspace now. Nothing is performed or recorded. */
export async function checkPolicy(
  services: Services,
  workspace: string,
  question: PolicyQuestion,
): Promise<PolicyAnswer> {
  const policy = loadPolicy(services, { workspace });
  const paths = new AgentPaths([workspace, AGENT_ROOT]);
  const notices: string[] = [];
  let found: Decision[];
  try {
    const subjects = await subjectsOf(question, { services, workspace, policy, paths, notices });
    found = subjects.flatMap((subject) => explain(policy, subject));
  } catch (error) {
    if (!(error instanceof GravlockError) || error.code !== "outside_workspace") throw error;
    found = [{ verdict: "deny", rule: BOUNDARY.id, reason: error.reason, code: error.code }];
  }
  const matches = ranked(found);
  return { ...(matches[0] ?? UNRESTRICTED), matches, notices };
}

export function presentPolicyAnswer({ verdict, rule, reason, matches }: PolicyAnswer): string {
  const decided = `${verdict}: ${oneLine(reason)}`;
  if (matches.length === 0) return decided;
  const others = matches.slice(1).map((match) => [match.verdict, match.rule, match.reason]);
  return [
    decided,
    `Decided by ${rule}`,
    ...(others.length > 0 ? ["Also matching:", columns(others, "  ")] : []),
  ].join("\n");
}

/** What the gate would put to policy. A path that leaves the workspace throws, as it does there. */
function subjectsOf(
  question: PolicyQuestion,
  scope: QuestionScope,
): PolicySubject[] | Promise<PolicySubject[]> {
  switch (question.kind) {
    case "call":
      return ofStep(normalizeToolCall(question.call, { dialect: question.dialect }), scope);
    case "read":
      return [{ kind: "read", path: locate(scope.workspace, scope.paths, question.text).relative }];
    case "write":
      return ofEdit(question.text, undefined, scope);
    case "command":
      return ofStep({ kind: "command", command: question.text, raw: undefined }, scope);
    case "function":
      return [{ kind: "custom", name: question.text }];
  }
}

async function ofStep(step: Step, scope: QuestionScope): Promise<PolicySubject[]> {
  if (step.kind === "web" || step.kind === "custom") return [step];
  if (step.kind === "file") {
    const { action } = step;
    return isEdit(action)
      ? ofEdit(action.path, action, scope)
      : subjectsOf({ kind: "read", text: action.path }, scope);
  }
  const command = scope.paths.inCommand(step.command, scope.workspace);
  const cwd = locate(scope.workspace, scope.paths, step.cwd ?? ".").relative;
  return [{ kind: "command", command, cwd, sandboxed: "wrap" in (await scope.services.sandbox()) }];
}

/** As in the gate: the path and the name that led to it come first, and a denied file is never opened. */
async function ofEdit(
  typed: string,
  action: EditAction | undefined,
  scope: QuestionScope,
): Promise<PolicySubject[]> {
  const target = locate(scope.workspace, scope.paths, typed, action?.kind === "delete");
  const subjects = namesOf(target, scope.paths, typed).map((path): PolicySubject => ({ kind: "edit", path }));
  if (subjects.some((subject) => judge(scope.policy, subject).verdict === "deny")) return subjects;
  const encoding = (await scope.services.encodings(scope))(target.relative);
  const change = changeTo(target, action, encoding, scope);
  if (!change) return subjects;
  const { added, removed } = diffOf(change, encoding);
  return [...subjects, { kind: "edit", path: target.relative, change, changedLines: added + removed }];
}

/** With no action, the file as it stands, since what it holds can call for review too. */
function changeTo(
  { absolute, relative: path }: ConfinedPath,
  action: EditAction | undefined,
  encoding: string | undefined,
  scope: QuestionScope,
): FileChange | undefined {
  if (!action && !statsAt(absolute)?.isFile()) return undefined;
  try {
    const before = readVersion(absolute);
    return action ? planEdit(path, before, action, encoding).change : { path, before, after: before };
  } catch (error) {
    if (!(error instanceof GravlockError)) throw error;
    scope.notices.push(
      `Only the path was judged, since the edit itself would be refused. ${error.code}: ${error.reason}`,
    );
    return undefined;
  }
}
