export type Verdict = "allow" | "review" | "deny";

/** Policy as people write it, under the `policy` key of a config file. docs/policy.md explains each part. */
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
  web?: Verdict;
  functions?: FunctionRule[];
}

export interface Rule {
  /** `allow` lifts gravlock's defaults. It never lifts another written rule or a protected path. */
  decision: Verdict;
  /** Shown to the model and to the reviewer. */
  reason?: string;
}

export interface PathRule extends Rule {
  /** A glob, or several. One with no slash matches at any depth, and a folder covers all that it holds. */
  match: string | string[];
  /** `write` unless given. */
  on?: "read" | "write" | "both";
}

export interface CommandRule extends Rule {
  /** The first words of a command, such as "npm test", or several such beginnings. */
  prefix: string | string[];
}

export interface FunctionRule extends Rule {
  /** A custom function's name, or several. `*` stands for every function. */
  name: string | string[];
}

/** The most that passes without review, and the most that passes at all. */
export interface Thresholds {
  review?: number;
  deny?: number;
}

export interface PolicySource {
  /** How a decision names it, such as `config.json`. */
  name: string;
  data: PolicyData;
}
