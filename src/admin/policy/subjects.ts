import { type DialectName, type EditAction, isEdit, type Step, type ToolCall } from "../../core/actions.ts";
import type { FileChange } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { normalizeToolCall } from "../../dialects/index.ts";
import { diffOf } from "../../executor/diff.ts";
import { planEdit } from "../../executor/plan-edit.ts";
import { readVersion } from "../../executor/read-version.ts";
import type { AgentPaths } from "../../gate/agent-paths.ts";
import { locate, namesOf } from "../../gate/locate.ts";
import { judge, type Policy, type Subject } from "../../policy/index.ts";
import type { Services } from "../../runs/services.ts";
import type { ConfinedPath } from "../../workspace/confine.ts";
import { statsAt } from "../../workspace/stats.ts";

export type PolicyQuestion =
  | { kind: "read" | "write" | "command" | "function"; text: string }
  | { kind: "call"; call: ToolCall; dialect?: DialectName };

interface Setting {
  services: Services;
  workspace: string;
  policy: Policy;
  paths: AgentPaths;
  notices: string[];
}

/** What the gate would put to policy. A path that leaves the workspace throws, as it does there. */
export function subjectsOf(question: PolicyQuestion, setting: Setting): Subject[] | Promise<Subject[]> {
  switch (question.kind) {
    case "call":
      return ofStep(normalizeToolCall(question.call, { dialect: question.dialect }), setting);
    case "read":
      return [{ kind: "read", path: locate(setting.workspace, setting.paths, question.text).relative }];
    case "write":
      return ofEdit(question.text, undefined, setting);
    case "command":
      return ofStep({ kind: "command", command: question.text, raw: undefined }, setting);
    case "function":
      return [{ kind: "custom", name: question.text }];
  }
}

async function ofStep(step: Step, setting: Setting): Promise<Subject[]> {
  if (step.kind === "web" || step.kind === "custom") return [step];
  if (step.kind === "file") {
    const { action } = step;
    return isEdit(action)
      ? ofEdit(action.path, action, setting)
      : subjectsOf({ kind: "read", text: action.path }, setting);
  }
  const command = setting.paths.inCommand(step.command, setting.workspace);
  const cwd = locate(setting.workspace, setting.paths, step.cwd ?? ".").relative;
  return [{ kind: "command", command, cwd, sandboxed: "wrap" in (await setting.services.sandbox()) }];
}

/** As in the gate: the path and the name that led to it come first, and a denied file is never opened. */
async function ofEdit(typed: string, action: EditAction | undefined, setting: Setting): Promise<Subject[]> {
  const target = locate(setting.workspace, setting.paths, typed, action?.kind === "delete");
  const subjects = namesOf(target, setting.paths, typed).map((path): Subject => ({ kind: "edit", path }));
  if (subjects.some((subject) => judge(setting.policy, subject).verdict === "deny")) return subjects;
  const encoding = (await setting.services.encodings(setting))(target.relative);
  const change = changeTo(target, action, encoding, setting);
  if (!change) return subjects;
  const { added, removed } = diffOf(change, encoding);
  return [...subjects, { kind: "edit", path: target.relative, change, changedLines: added + removed }];
}

/** With no action, the file as it stands, since what it holds can call for review too. */
function changeTo(
  { absolute, relative: path }: ConfinedPath,
  action: EditAction | undefined,
  encoding: string | undefined,
  setting: Setting,
): FileChange | undefined {
  if (!action && !statsAt(absolute)?.isFile()) return undefined;
  try {
    const before = readVersion(absolute);
    return action ? planEdit(path, before, action, encoding).change : { path, before, after: before };
  } catch (error) {
    if (!(error instanceof GravlockError)) throw error;
    setting.notices.push(
      `Only the path was judged, since the edit itself would be refused. ${error.code}: ${error.reason}`,
    );
    return undefined;
  }
}
