import { posix } from "node:path";
import { builtIn, type Decision, decide, type NamedRule, withDefaults } from "./decision.ts";
import { isRooted } from "./names.ts";
import type { PathMatcher } from "./path-rules.ts";
import type { Policy } from "./policy.ts";
import { type Access, protectionsOf } from "./protected.ts";

export const BOUNDARY = builtIn("boundary", "it is outside the workspace");

/** What the rules say of one use of a path. `more` are defaults that the file's content brought up. */
export function explainPath(
  policy: Policy,
  path: string,
  access: Access,
  more: NamedRule[] = [],
): Decision[] {
  const what = phraseFor(path, access);
  if (isOutside(path)) return [decide(BOUNDARY, what, "outside_workspace")];
  const normal = posix.normalize(path);
  const matching = (rules: PathMatcher[]) =>
    rules.filter((rule) => (rule.on === access || rule.on === "both") && rule.matches(normal));
  const inner = policy.inner(normal);
  const written = matching([...policy.written.paths, ...inner.written]);
  const defaults = matching([...policy.defaults.paths, ...inner.defaults]);
  const rules = withDefaults(written, [...defaults, ...more]);
  return [
    ...protectionsOf(policy, normal, access).map((rule) => decide(rule, what, "protected_path")),
    ...rules.map((rule) => decide(rule, what)),
  ];
}

export function phraseFor(path: string, access: Access): string {
  return `${access === "read" ? "Reading" : "Changing"} ${path}`;
}

export function isOutside(path: string): boolean {
  return isRooted(path) || `${posix.normalize(path.replaceAll("\\", "/"))}/`.startsWith("../");
}
