import type { Permission, PolicyRule } from "./data.ts";

export interface Decision {
  verdict: Permission;
  /** Which rule spoke, such as `built-in: git` or `.gravlock.json: paths[0]`. */
  rule: string;
  /** Whole sentences. */
  reason: string;
  /** On every denial, and on nothing else. */
  code?: "outside_workspace" | "protected_path" | "policy_denied" | "too_large" | "no_sandbox";
}

/** A rule that knows where it was written. */
export interface NamedRule extends PolicyRule {
  id: string;
}

export const UNRESTRICTED: Decision = { verdict: "allow", rule: "default", reason: "No rule restricts it." };

const STRICTEST_FIRST = ["deny", "review", "allow"];
const PHRASES = { allow: "is allowed", review: "needs review", deny: "is denied" };

/** What a rule says of `what`, a phrase such as "Changing src/a.ts". */
export function decide(rule: NamedRule, what: string, code: Decision["code"] = "policy_denied"): Decision {
  const why = rule.reason ? `: ${rule.reason.replace(/\.$/, "")}` : ` by ${rule.id}`;
  const decision = {
    verdict: rule.decision,
    rule: rule.id,
    reason: `${what} ${PHRASES[rule.decision]}${why}.`,
  };
  return rule.decision === "deny" ? { ...decision, code } : decision;
}

/** Each distinct decision, strictest first. */
export function ranked(decisions: readonly Decision[]): Decision[] {
  const distinct = new Map(decisions.map((each) => [each.rule + each.reason, each]));
  const rank = ({ verdict }: Decision) => STRICTEST_FIRST.indexOf(verdict);
  return [...distinct.values()].sort((one, other) => rank(one) - rank(other));
}

export function named<Each extends PolicyRule>(
  list: string,
  rules: readonly Each[] = [],
): (Each & NamedRule)[] {
  return rules.map((rule, index) => ({ ...rule, id: `${list}[${index}]` }));
}

/** A denial that no rule can lift. */
export function builtIn(name: string, reason: string): NamedRule {
  return { id: `built-in: ${name}`, decision: "deny", reason };
}

/** Written rules always count. Defaults count unless one of those allows the same thing. */
export function withDefaults(written: NamedRule[], defaults: NamedRule[]): NamedRule[] {
  return written.some(({ decision }) => decision === "allow") ? written : [...written, ...defaults];
}
