import type { EncodingOf } from "../core/text.ts";
import { encodingRules } from "../workspace/encodings.ts";
import { allowedSecrets } from "../workspace/secret-files.ts";
import type { PolicySource } from "./data.ts";
import { type NamedRule, named } from "./decision.ts";
import { DEFAULTS } from "./defaults.ts";
import { folded } from "./names.ts";
import { type InnerRules, innerRules, type PathMatcher, pathRules } from "./path-rules.ts";

/** Every source of policy, ready to be asked. */
export interface Policy {
  written: Rules;
  defaults: Rules;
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

export interface Rules {
  paths: PathMatcher[];
  limits: (NamedRule & { measure: Measure; most: number })[];
  commands: (NamedRule & { prefix: string[] })[];
  web: NamedRule[];
  functions: (NamedRule & { names: string[] })[];
}

const MEASURES = ["lines", "bytes", "files"] as const;
export type Measure = (typeof MEASURES)[number];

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
  const {
    user = [],
    around = [],
    within = () => undefined,
    testPrefix = "",
    root,
    ownPaths = [],
    allowSecrets = [],
    encodings = {},
    platform = process.platform,
  } = parts;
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
    isAllowedSecret: allowedSecrets(allowSecrets, prefixes),
    encodingOf: encodingRules(encodings, prefixes),
    platform,
  };
}

function rulesOf(sources: readonly PolicySource[]): Omit<Rules, "paths"> {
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
