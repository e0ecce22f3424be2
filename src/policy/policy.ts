import { allowedSecrets } from "../workspace/secret-files.ts";
import type { PolicyData, Rule } from "./data.ts";
import type { NamedRule } from "./decision.ts";
import { DEFAULTS } from "./defaults.ts";
import { globMatcher } from "./globs.ts";
import { folded, spellingsOf } from "./names.ts";

/** Every source of policy, ready to be asked. */
export interface Policy {
  written: Rules;
  defaults: Rules;
  /** The workspace's absolute path, by which a command's absolute paths are placed. */
  root: string | undefined;
  /** gravlock's own config and state, where they lie in the workspace, and relative to it. */
  ownPaths: readonly string[];
  isAllowedSecret(path: string): boolean;
  platform: NodeJS.Platform;
}

export interface Rules {
  paths: (NamedRule & { on: "read" | "write" | "both"; matches(path: string): boolean })[];
  limits: (NamedRule & { measure: Measure; most: number })[];
  commands: (NamedRule & { prefix: string[] })[];
  web: NamedRule[];
  functions: (NamedRule & { names: string[] })[];
}

const MEASURES = ["lines", "bytes", "files"] as const;
export type Measure = (typeof MEASURES)[number];

interface PolicySource {
  /** How a decision names it, such as `config.json`. */
  name: string;
  data: PolicyData;
}

interface PolicyParts {
  /** Policy that has the user's authority. */
  user?: readonly PolicySource[];
  /** Policy from the repository, already checked to hold no `allow`. */
  workspace?: readonly PolicySource[];
  root?: string;
  ownPaths?: readonly string[];
  allowSecrets?: readonly string[];
  platform?: NodeJS.Platform;
}

export function buildPolicy(parts: PolicyParts = {}): Policy {
  const {
    user = [],
    workspace = [],
    root,
    ownPaths = [],
    allowSecrets = [],
    platform = process.platform,
  } = parts;
  const defaults = rulesOf([{ name: "default", data: DEFAULTS }]);
  // The user's threshold takes the place of ours. A workspace's only stands beside it.
  const limits = defaults.limits.filter(
    (ours) =>
      !user.flatMap(limitRules).some((own) => own.measure === ours.measure && own.decision === ours.decision),
  );
  return {
    written: rulesOf([...user, ...workspace]),
    defaults: { ...defaults, limits },
    root,
    ownPaths: ownPaths.map(folded),
    isAllowedSecret: allowedSecrets(allowSecrets),
    platform,
  };
}

function rulesOf(sources: readonly PolicySource[]): Rules {
  return {
    paths: sources.flatMap(pathRules),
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

function pathRules({ name, data }: PolicySource): Rules["paths"] {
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

function limitRules({ name, data }: PolicySource): Rules["limits"] {
  return MEASURES.flatMap((measure) =>
    (["review", "deny"] as const).flatMap((decision) => {
      const most = data.limits?.[measure]?.[decision];
      return most === undefined
        ? []
        : [{ id: `${name}: limits.${measure}.${decision}`, decision, measure, most }];
    }),
  );
}

function named<Each extends Rule>(list: string, rules: readonly Each[] = []): (Each & NamedRule)[] {
  return rules.map((rule, index) => ({ ...rule, id: `${list}[${index}]` }));
}
