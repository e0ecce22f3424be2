import { refusalOf } from "../../changes/judge.ts";
import type { Content } from "../../ledger/ledger.ts";
import { judge, type PolicySubject } from "../../policy/index.ts";
import { BOUNDARY } from "../../policy/paths.ts";
import type { ConfinedPath } from "../../workspace/confine.ts";
import type { AgentPaths } from "../agent-paths.ts";
import type { Dispatcher } from "../functions.ts";
import { locate } from "../locate.ts";
import type { Place } from "../places/place.ts";
import type { Handled } from "../report.ts";
import type { GateScope } from "../scope.ts";

export interface Setting extends GateScope {
  place: Place;
  paths: AgentPaths;
  functions: Dispatcher;
  /** Whether an edit that needs review can be made now and held later. */
  canHold: boolean;
}

/** What is learned about a call on the way. It is filled in as it goes, so that a refusal keeps it too. */
export type Findings = Pick<
  Handled,
  "path" | "decision" | "rangeMismatch" | "exitCode" | "diff" | "before" | "after"
>;

/** A step that policy has let through and that has not yet had any effect. */
export interface Prepared {
  /** A last check, which gives more to record with the intent. */
  beforePerforming?(): Content | undefined;
  /** Gives the result for the model. */
  perform(): Promise<Record<string, unknown>>;
  /** What shadow mode does in place of `perform`. */
  rehearse?(): unknown;
}

/** One step before policy. Each method notes what it found, and throws a refusal. */
export class Hearing {
  readonly setting: Setting;
  readonly findings: Findings;

  constructor(setting: Setting, findings: Findings) {
    this.setting = setting;
    this.findings = findings;
  }

  locate(typed: string, keepLink = false): ConfinedPath {
    try {
      const target = locate(this.setting.place.root, this.setting.paths, typed, keepLink);
      this.findings.path = target.relative;
      return target;
    } catch (error) {
      this.findings.path = typed;
      this.findings.decision = { verdict: "deny", rule: BOUNDARY.id };
      throw error;
    }
  }

  permit(subject: PolicySubject): void {
    const decision = judge(this.setting.policy, subject);
    this.findings.decision = { verdict: decision.verdict, rule: decision.rule };
    const isHeld = decision.verdict === "review" && subject.kind === "edit" && this.setting.canHold;
    if (decision.verdict !== "allow" && !isHeld) throw refusalOf(decision);
  }
}
