import { MIB } from "../../core/limits.ts";

export const STAGE_LIMITS = {
  /** Files, links and folders of the workspace. */
  files: 250_000,
  bytes: 4096 * MIB,
  /** Counted apart, and only where dependencies are copied. */
  dependencyFiles: 500_000,
  dependencyBytes: 8192 * MIB,
  /** A change is held in memory, with both versions of each file. */
  changedFiles: 20_000,
  changedFileBytes: 32 * MIB,
  changedBytes: 256 * MIB,
  /** The first content of files up to this size is saved, until the total is reached. */
  keptFileBytes: MIB,
  keptBytes: 512 * MIB,
};

export type StageLimits = typeof STAGE_LIMITS;
