import type { Manifest } from "../../context/manifest.ts";
import { lazy } from "../../core/lazy.ts";
import { listed } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import type { Part } from "./ask-parts.ts";
import { backgroundOf } from "./background.ts";
import { findUses } from "./callers.ts";
import type { ChangedFile } from "./changed-file.ts";
import { collectChange, type ReviewRequest } from "./collect.ts";
import { manifestOf, type ReviewContext } from "./message.ts";
import { omissionNotices } from "./omissions.ts";
import { pieceOf } from "./parts.ts";
import { reviewedTree } from "./tree.ts";

type SentPart = Pick<Part, "model" | "pieces" | "beside">;

const WHAT_TO_PASS =
  "Nothing is uncommitted. Pass --commit HEAD for the last commit, or --base REF, such as --base main, for a branch.";

/** All that a review sends, before it is known to whom. */
export async function prepareReview(request: ReviewRequest, run: Run) {
  run.status("Reading the change");
  const { source, files, omitted, visibility } = await collectChange(request, run);
  const { base, commit, staged, stored, focus } = request;
  const isClean =
    files.length + omitted.length === 0 && !(base || commit || staged || stored || request.paths?.length);
  run.notify(...omissionNotices(omitted), isClean ? WHAT_TO_PASS : undefined);
  const tree = await reviewedTree(source, visibility, run);
  const context: ReviewContext = {
    focus,
    background: files.length > 0 ? await backgroundOf(source, files, visibility, run) : [],
    tree,
    explores: run.services.settings.explore,
    isRecorded: request.dryRun || run.ledger !== undefined,
    names: lazy(() => findUses(files, tree, run)),
  };
  return { files, omitted, pieces: files.map(pieceOf), context };
}

/** Every model is sent the same change, which counts once. */
export function manifestFor(parts: readonly SentPart[], files: readonly ChangedFile[]): Manifest {
  const own = parts.filter(({ model }) => model === parts[0]?.model).flatMap(({ pieces }) => pieces);
  const paths = new Set(own.map(({ path }) => path));
  const others = new Set(parts.flatMap(({ pieces }) => pieces).filter(({ path }) => !paths.has(path)));
  const beside = parts.flatMap((part) => part.beside);
  const sent = manifestOf([...own, ...others], beside);
  const faults = new Map(files.map(({ path, fault }) => [path, fault]));
  return {
    ...sent,
    attached: sent.attached.map((file) => ({ ...file, ...faults.get(file.path) })),
    redacted: files.flatMap(({ path, redacted }) => redacted.map((secret) => ({ path, ...secret }))),
  };
}

export function diffAloneNotice(
  parts: readonly SentPart[],
  files: readonly ChangedFile[],
): string | undefined {
  const bare = new Set(
    parts.flatMap(({ pieces }) => pieces.flatMap(({ path, whole }) => (whole.length > 0 ? [] : path))),
  );
  const alone = files.filter(({ path, after }) => after.length > 0 && bare.has(path)).map(({ path }) => path);
  return alone.length > 0
    ? `Too large to send whole, so only the diff was sent: ${listed(alone)}.`
    : undefined;
}
