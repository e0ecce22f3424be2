export type Permission = "allow" | "review" | "deny";

/** Policy as people write it, under the `policy` key of a config file. docs/concepts/policy.md explains each part. */
export interface PolicyData {
  paths?: PathRule[];
  /** Globs of more files that a tool writes. A change to one is held for review. */
  generated?: string[];
  limits?: {
    /** Lines added and removed, in one file or in a whole change. */
    lines?: Thresholds;
    /** Bytes that one file gains. */
    bytes?: Thresholds;
    /** Files in a change. */
    files?: Thresholds;
  };
  commands?: CommandRule[];
  web?: Permission;
  functions?: FunctionRule[];
}

export interface PolicyRule {
  /** `allow` lifts gravlock's defaults. It never lifts another written rule or a protected path. */
  decision: Permission;
  /** Shown to the model and to the reviewer. */
  reason?: string;
}

interface PathRule extends PolicyRule {
  /** A glob, or several. One with no slash matches at any depth, and a folder covers all that it holds. */
  match: string | string[];
  /** `write` unless given. */
  on?: "read" | "write" | "both";
}

interface CommandRule extends PolicyRule {
  /** The first words of a command, such as "npm test", or several such beginnings. */
  prefix: string | string[];
}

interface FunctionRule extends PolicyRule {
  /** A custom function's name, or several. `*` stands for every function. */
  name: string | string[];
}

/** The most that passes without review, and the most that passes at all. */
interface Thresholds {
  review?: number;
  deny?: number;
}

export interface PolicySource {
  /** How a decision names it, such as `config.json`. */
  name: string;
  data: PolicyData;
}
