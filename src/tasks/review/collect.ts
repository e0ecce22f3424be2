import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { GravlockError } from "../../core/errors.ts";
import { grouped } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import { confine } from "../../workspace/confine.ts";
import { isUnder } from "../../workspace/git/changes.ts";
import { requireWorkspace } from "../../workspace/roots.ts";
import type { Visibility } from "../../workspace/visibility.ts";
import { type ChangedFile, changedFile, type ScreenedFile, screen } from "./changed-file.ts";
import type { ReviewArguments } from "./definition.ts";
import { reviewRules } from "./leave-out.ts";
import { isWithheld, type Omission } from "./omissions.ts";
import { type ChangeSource, gitSource, type RunChange, storedSource } from "./source.ts";

export interface ReviewRequest extends ReviewArguments {
  /** The change of the run that was named. */
  stored?: RunChange;
}

interface CollectedChange {
  source: ChangeSource;
  files: ChangedFile[];
  omitted: Omission[];
  /** What the model may see of the rest of the project. */
  visibility: Visibility;
}

const MAX_FILES = 5000;
const MAX_LINES = 5_000_000;
/** Each is named in the manifest. */
const MAX_SECRETS = 100_000;

/** The change that a request names: each file either ready to send, or left out for a reason. */
export async function collectChange(request: ReviewRequest, run: Run): Promise<CollectedChange> {
  const { services, signal } = run;
  const folder = requireWorkspace(run.workspace);
  const paths = (request.paths ?? []).map((path) => confine(folder, path).relative);
  const source = request.stored
    ? storedSource(request.stored, paths, run)
    : await gitSource(request, paths, run);
  for (const path of paths) requireKnown(path, folder, source);

  const { whyLeftOut, visibility } = await reviewRules(source.rules, paths, run);
  const omitted: Omission[] = [];
  const wanted = new Set<string>();
  for (const change of source.changes) {
    const reason = await whyLeftOut(change);
    if (reason) omitted.push({ path: change.path, reason });
    else wanted.add(change.path);
  }
  requireRoom({ files: wanted.size });
  // Some are withheld for what only the change can tell, as when a secret file has been given a new name.
  const withheld = new Set(omitted.filter(isWithheld).map(({ path }) => path));

  // All are screened before any is compared, so that a change past a limit is refused quickly.
  const encodingOf = await services.encodings({ workspace: folder, roots: run.roots });
  const screened: ScreenedFile[] = [];
  let lines = 0;
  for await (const sides of source.sides(wanted)) {
    const file = "reason" in sides ? sides : screen(sides, encodingOf);
    if ("reason" in file) omitted.push(file);
    else {
      screened.push(file);
      lines += file.lines;
      requireRoom({ lines });
    }
  }

  const secrets = await services.secrets(run);
  const files: ChangedFile[] = [];
  let redacted = 0;
  for (const sides of screened) {
    await nextTurn();
    signal.throwIfAborted();
    const file = await changedFile(sides, secrets);
    if ("reason" in file) omitted.push(file);
    else {
      files.push(file);
      redacted += file.redacted.length;
      requireRoom({ secrets: redacted });
    }
  }
  for (const { path } of files) visibility.open(path);
  return { source, files, omitted, visibility: visibility.hiding((path) => withheld.has(path)) };
}

/** A mistyped path would otherwise pass as one with nothing to review. */
function requireKnown(path: string, folder: string, { changes }: ChangeSource): void {
  const isChanged = changes.some((change) => isUnder([path], change.path) || isUnder([path], change.from));
  if (isChanged || existsSync(join(folder, path))) return;
  const remedy = "Give a file or a folder, from the workspace's root. Globs are not expanded.";
  throw new GravlockError("not_found", `${path} is neither in the workspace nor in the change.`, remedy);
}

/** Refuses a change of which this much has been seen. Lines are those of both sides. */
function requireRoom({ files = 0, lines = 0, secrets = 0 }): void {
  const reason =
    (files > MAX_FILES &&
      `${grouped(files)} files changed, over the limit of ${grouped(MAX_FILES)} for one review.`) ||
    (lines > MAX_LINES &&
      `The changed files come to over ${grouped(MAX_LINES)} lines, before and after together.`) ||
    (secrets > MAX_SECRETS && `The changed files hold over ${grouped(MAX_SECRETS)} secrets.`);
  const remedy = "Name fewer paths, or list generated files in .gravlockignore.";
  if (reason) throw new GravlockError("too_large", reason, remedy);
}
