import { type CommandSubject, explainCommand } from "./commands/index.ts";
import { type Decision, decide, ranked, UNRESTRICTED } from "./decision.ts";
import { type EditSubject, explainEdit, explainSize } from "./edits.ts";
import { explainPath } from "./paths.ts";
import type { Policy } from "./policy.ts";

export type { Decision, Policy };

/** Something to judge, with the facts about it. A path is canonical, and relative to the workspace. */
export type PolicySubject =
  | { kind: "read"; path: string }
  | EditSubject
  | { kind: "change"; files: number; changedLines: number }
  | CommandSubject
  | { kind: "web" }
  | { kind: "custom"; name: string };

/** The strictest of the rules that match. */
export function judge(policy: Policy, subject: PolicySubject): Decision {
  return explain(policy, subject)[0] ?? UNRESTRICTED;
}

/** Every rule that matches, strictest first. A default that the user has lifted is not among them. */
export function explain(policy: Policy, subject: PolicySubject): Decision[] {
  return ranked(decisionsOn(policy, subject));
}

function decisionsOn(policy: Policy, subject: PolicySubject): Decision[] {
  switch (subject.kind) {
    case "read":
      return explainPath(policy, subject.path, "read");
    case "edit":
      return explainEdit(policy, subject);
    case "change":
      return explainSize(policy, "The change", { files: subject.files, lines: subject.changedLines });
    case "command":
      return explainCommand(policy, subject);
    case "web":
      return policy.written.web.map((rule) => decide(rule, "Using the web"));
    case "custom":
      return policy.written.functions
        .filter(({ names }) => names.includes(subject.name) || names.includes("*"))
        .map((rule) => decide(rule, `Calling ${subject.name}`));
  }
}
