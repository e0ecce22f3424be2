/** One thing for the author of a change to look at. Only `title` is sure to be in our own words. */
export interface Annotation {
  /** `incomplete` says that the work was not all done, so that there may be more to find. */
  rule: "finding" | "incomplete";
  severity: "critical" | "high" | "medium" | "low";
  title: string;
  message: string;
  /** The code or the output that it is about. */
  quote?: string;
  /** From the repository's root. */
  path?: string;
  /** In the file as the change leaves it. */
  lines?: { start: number; end: number };
  /** The same in every run that finds the same thing. */
  fingerprint?: string;
}

/** A run, as each format takes it. */
export interface AnnotatedRun {
  task: string;
  headline: string;
  /** The most important first, since a format may have no room for all. */
  annotations: readonly Annotation[];
  notices: readonly string[];
}

/** "src/cart.js:13-15", or "" for an annotation about the whole change. */
export function locationOf({ path = "", lines }: Annotation): string {
  if (!lines) return path;
  return `${path}:${lines.start}${lines.end > lines.start ? `-${lines.end}` : ""}`;
}
