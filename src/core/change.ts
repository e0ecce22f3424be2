import { sha256 } from "./digest.ts";

/** What stands at a path. */
export interface FileVersion {
  kind: "file" | "symlink";
  /** SHA-256 of `bytes`, in hex. */
  digest: string;
  /** Permission bits, such as 0o644. Set-uid and the like are no part of a change. */
  mode: number;
  /** A file's content, or a symlink's target. */
  bytes: Uint8Array;
  /** The modes of the new folders on the way to it that not everyone may read, by path. */
  privateFolders?: Record<string, number>;
}

export function versionOf(kind: FileVersion["kind"], bytes: Uint8Array, mode: number): FileVersion {
  return { kind, digest: sha256(bytes), mode: mode & 0o777, bytes };
}

export function isSameVersion(a: FileVersion | null, b: FileVersion | null): boolean {
  return a?.digest === b?.digest && a?.kind === b?.kind && a?.mode === b?.mode;
}

/** One path's part in a change. `null` means that nothing is there. */
export interface FileChange {
  /** Relative to the workspace, with forward slashes. */
  path: string;
  before: FileVersion | null;
  after: FileVersion | null;
}

/** The verdicts on a run, which JSON calls its `delivery`. The first that applies wins, in this order. */
export const DELIVERIES = [
  "error",
  "cancelled",
  "interrupted",
  "incompatible",
  "refused",
  "no_change",
  "failed",
  "needs_review",
  "partial",
  "unverified",
  "verified",
] as const;
export type Delivery = (typeof DELIVERIES)[number];

export function isWorse(one: Delivery, other: Delivery): boolean {
  return DELIVERIES.indexOf(one) < DELIVERIES.indexOf(other);
}

/** What became of one tool call. */
export type Outcome = "executed" | "refused" | "failed" | "observed" | "unknown";

/** Whether two changes, each in the same order, leave the same files. */
export function isSameChange(one: readonly FileChange[], other: readonly FileChange[]): boolean {
  const isAlike = ({ path, after }: FileChange, at: number) =>
    other[at]?.path === path && isSameVersion(after, other[at].after);
  return one.length === other.length && one.every(isAlike);
}
