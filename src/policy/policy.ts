import type { EncodingOf } from "../core/text.ts";
import { encodingRules } from "../workspace/encodings.ts";
import { foldersTo } from "../workspace/relative-path.ts";
import { allowedSecrets } from "../workspace/secret-files.ts";
import type { PolicySource } from "./data.ts";
import { type NamedRule, named } from "./decision.ts";
import { DEFAULTS } from "./defaults.ts";
import { globMatcher } from "./globs.ts";
import { folded, spellingsOf } from "./names.ts";

/** Every source of policy, ready to be asked. */
export interface Policy {
  written: RuleSet;
  defaults: RuleSet;
  /** More rules for a path, from projects inside the workspace. */
  inner(path: string): InnerRules;
  /** What turns a path into one from each project around the workspace, nearest first. */
  prefixes: readonly string[];
  /** The one by which a file is known for a test. */
  testPrefix: string;
  /** The workspace's absolute path, by which a command's absolute paths are placed. */
  root: string | undefined;
  /** gravlock's own config and state, where they lie in the workspace, and relative to it. */
  ownPaths: readonly string[];
  isAllowedSecret(path: string): boolean;
  encodingOf: EncodingOf;
  platform: NodeJS.Platform;
}

export interface RuleSet {
  paths: PathMatcher[];
  limits: (NamedRule & { measure: SizeMeasure; most: number })[];
  commands: (NamedRule & { prefix: string[] })[];
  web: NamedRule[];
  functions: (NamedRule & { names: string[] })[];
}

const MEASURES = ["lines", "bytes", "files"] as const;
export type SizeMeasure = (typeof MEASURES)[number];

interface PolicyParts {
  /** Policy that has the user's authority. */
  user?: readonly PolicySource[];
  /** The projects around the workspace, each with its policy, already checked to hold no `allow`. */
  around?: readonly (PolicySource & { prefix: string })[];
  /** The same for a folder in the workspace, if it is a project. */
  within?(folder: string): PolicySource | undefined;
  testPrefix?: string;
  root?: string;
  ownPaths?: readonly string[];
  allowSecrets?: readonly string[];
  encodings?: Readonly<Record<string, string>>;
  platform?: NodeJS.Platform;
}

export function buildPolicy(parts: PolicyParts = {}): Policy {
  const { user = [], around = [], within = () => undefined, testPrefix = "", root, ownPaths = [] } = parts;
  const prefixes = around.length > 0 ? around.map(({ prefix }) => prefix) : [""];
  const builtIn = { name: "default", data: DEFAULTS };
  const defaults = { ...rulesOf([builtIn]), paths: pathRules(builtIn, prefixes, true) };
  const paths = [
    ...user.flatMap((source) => pathRules(source, prefixes, true)),
    ...around.flatMap((source) => pathRules(source, [source.prefix])),
  ];
  // The user's threshold takes the place of ours. A workspace's only stands beside it.
  const limits = defaults.limits.filter(
    (ours) =>
      !user.flatMap(limitRules).some((own) => own.measure === ours.measure && own.decision === ours.decision),
  );
  return {
    written: { ...rulesOf([...user, ...around]), paths },
    defaults: { ...defaults, limits },
    inner: innerRules(user, builtIn, within),
    prefixes,
    testPrefix,
    root,
    ownPaths: ownPaths.map(folded),
    isAllowedSecret: allowedSecrets(parts.allowSecrets ?? [], prefixes),
    encodingOf: encodingRules(parts.encodings ?? {}, prefixes),
    platform: parts.platform ?? process.platform,
  };
}

function rulesOf(sources: readonly PolicySource[]): Omit<RuleSet, "paths"> {
  return {
    limits: sources.flatMap(limitRules),
    commands: sources
      .flatMap(({ name, data }) => named(`${name}: commands`, data.commands))
      .flatMap((rule) => [rule.prefix].flat().map((words) => ({ ...rule, prefix: words.split(/\s+/) }))),
    web: sources.flatMap(({ name, data }) => (data.web ? [{ id: `${name}: web`, decision: data.web }] : [])),
    functions: sources
      .flatMap(({ name, data }) => named(`${name}: functions`, data.functions))
      .map((rule) => ({ ...rule, names: [rule.name].flat() })),
  };
}

function limitRules({ name, data }: PolicySource): RuleSet["limits"] {
  return MEASURES.flatMap((measure) =>
    (["review", "deny"] as const).flatMap((decision) => {
      const most = data.limits?.[measure]?.[decision];
      return most === undefined
        ? []
        : [{ id: `${name}: limits.${measure}.${decision}`, decision, measure, most }];
    }),
  );
}

export type PathMatcher = NamedRule & { on: "read" | "write" | "both"; matches(path: string): boolean };

/**
 * The path rules of a source whose globs start at each of `prefixes`. One that restricts also starts at the
 * workspace if `isEverywhere`. An `allow` never does, or the choice of a workspace would widen it.
 */
function pathRules(source: PolicySource, prefixes: readonly string[], isEverywhere = false): PathMatcher[] {
  const restricting = isEverywhere ? [...new Set(["", ...prefixes])] : prefixes;
  return compiled(source).map((rule) => {
    const starts = rule.decision === "allow" ? prefixes : restricting;
    return { ...rule, matches: (path) => starts.some((prefix) => rule.matches(prefix + path)) };
  });
}

interface InnerRules {
  written: PathMatcher[];
  defaults: PathMatcher[];
}

/** For a path, the rules that start at the projects inside the workspace that hold it. They only restrict. */
function innerRules(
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
