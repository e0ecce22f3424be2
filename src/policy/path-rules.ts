import { foldersTo } from "../workspace/relative-path.ts";
import type { PolicySource } from "./data.ts";
import { type NamedRule, named } from "./decision.ts";
import { globMatcher } from "./globs.ts";
import { folded, spellingsOf } from "./names.ts";

export type PathMatcher = NamedRule & { on: "read" | "write" | "both"; matches(path: string): boolean };

/**
 * The path rules of a source whose globs start at each of `prefixes`. One that restricts also starts at the
 * workspace if `isEverywhere`. An `allow` never does, or the choice of a workspace would widen it.
 */
export function pathRules(
  source: PolicySource,
  prefixes: readonly string[],
  isEverywhere = false,
): PathMatcher[] {
  const restricting = isEverywhere ? [...new Set(["", ...prefixes])] : prefixes;
  return compiled(source).map((rule) => {
    const starts = rule.decision === "allow" ? prefixes : restricting;
    return { ...rule, matches: (path) => starts.some((prefix) => rule.matches(prefix + path)) };
  });
}

export interface InnerRules {
  written: PathMatcher[];
  defaults: PathMatcher[];
}

/** For a path, the rules that start at the projects inside the workspace that hold it. They only restrict. */
export function innerRules(
  user: readonly PolicySource[],
  builtIn: PolicySource,
  policyAt: (folder: string) => PolicySource | undefined,
): (path: string) => InnerRules {
  const known = new Map<string, InnerRules>();
  const rulesAt = (folder: string): InnerRules => {
    const own = policyAt(folder);
    if (!own) return { written: [], defaults: [] };
    return { written: startingAt(folder, [...user, own]), defaults: startingAt(folder, [builtIn]) };
  };
  return (path) => {
    const found = foldersTo(path).map((folder) => {
      const rules = known.get(folder) ?? rulesAt(folder);
      known.set(folder, rules);
      return rules;
    });
    return {
      written: found.flatMap(({ written }) => written),
      defaults: found.flatMap(({ defaults }) => defaults),
    };
  };
}

function startingAt(folder: string, sources: readonly PolicySource[]): PathMatcher[] {
  return sources
    .flatMap(compiled)
    .filter(({ decision }) => decision !== "allow")
    .map((rule) => ({ ...rule, matches: (path) => rule.matches(path.slice(folder.length + 1)) }));
}

function compiled({ name, data }: PolicySource): PathMatcher[] {
  const generated = {
    id: `${name}: generated`,
    match: data.generated ?? [],
    on: "write",
    decision: "review",
    reason: "it is generated, so change its source instead",
  } as const;
  return [...named(`${name}: paths`, data.paths), generated].map((rule) => {
    const globs = [rule.match].flat();
    // To allow takes the exact name. To restrict, any name that some file system takes for it will do.
    const isMatch = globMatcher(rule.decision === "allow" ? globs : globs.map(folded));
    const matches = rule.decision === "allow" ? isMatch : (path: string) => spellingsOf(path).some(isMatch);
    return { ...rule, on: rule.on ?? "write", matches };
  });
}
