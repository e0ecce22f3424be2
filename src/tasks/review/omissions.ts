import { SKIP_REASONS } from "../../context/manifest.ts";
import { MIB } from "../../core/limits.ts";
import { ENCODING_REMEDY } from "../../core/text.ts";
import { grouped, listed, size } from "../../core/wording.ts";

// For one side of one file. A diff holds both texts several times over, and several objects for each line.
export const MAX_TEXT_BYTES = 4 * MIB;
export const MAX_TEXT_LINES = 100_000;

/** Why a changed file is not reviewed. A `gap` is one that should have been, and leaves the review incomplete. */
const REASONS = {
  secret: { ...SKIP_REASONS.secret, gap: false },
  denied: { ...SKIP_REASONS.denied, gap: false },
  ignored: { label: "ignored", remedy: "To review one, name it on the command line.", gap: false },
  generated: { label: "lock or generated file", remedy: "To review one, name it.", gap: false },
  binary: { ...SKIP_REASONS.binary, gap: false },
  submodule: {
    label: "new or removed submodule, or nested repository",
    remedy: "Review it as a workspace of its own.",
    gap: false,
  },
  filtered: {
    label: "kept through a git filter",
    remedy: "Stage it, and review what is staged.",
    gap: false,
  },
  same_text: { label: "only line endings or encoding differ", remedy: "", gap: false },
  self_hidden: {
    label: "hidden by a rule that this very change brings",
    remedy: "Commit or merge the rule on its own first, or take it out of the change.",
    gap: true,
  },
  missing_commit: {
    label: "submodule whose old or new commit is not here",
    remedy: "Check it out with its history, or list it in .gravlockignore and commit that on its own.",
    gap: true,
  },
  no_longer_text: {
    label: "binary, though it was text or is named as source code",
    remedy: 'Look at it yourself. UTF-16 with no BOM needs "encodings" in config.json.',
    gap: true,
  },
  undecodable: {
    label: "what changed is in bytes that do not decode",
    remedy: ENCODING_REMEDY,
    gap: true,
  },
  unmerged: { label: "unmerged", remedy: "Resolve the conflict and stage it.", gap: true },
  too_large: {
    label: `over ${size(MAX_TEXT_BYTES)} or ${grouped(MAX_TEXT_LINES)} lines`,
    remedy: "To leave one out, list it in .gravlockignore and commit that on its own.",
    gap: true,
  },
  unreadable: { label: "could not be read", remedy: "", gap: true },
};

export interface Omission {
  path: string;
  reason: keyof typeof REASONS;
}

export function isGap({ reason }: Omission): boolean {
  return REASONS[reason].gap;
}

/** Whether the model may not read the file by itself either. */
export function isWithheld({ reason }: Omission): boolean {
  return ["secret", "denied", "ignored", "self_hidden", "filtered"].includes(reason);
}

export function omissionNotices(omissions: readonly Omission[]): string[] {
  return Object.entries(REASONS).flatMap(([why, { label, remedy }]) => {
    const paths = omissions.filter(({ reason }) => reason === why).map(({ path }) => path);
    return paths.length === 0 ? [] : `Not reviewed (${label}): ${listed(paths)}. ${remedy}`.trim();
  });
}
