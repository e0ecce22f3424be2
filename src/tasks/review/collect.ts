import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { GravlockError } from "../../core/errors.ts";
import { grouped } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import { confine } from "../../workspace/confine.ts";
import { type ChangedPath, isUnder, listChanges } from "../../workspace/git/changes.ts";
import { openRepository, startingPoint } from "../../workspace/git/repository.ts";
import { readSides } from "../../workspace/git/sides.ts";
import { requireWorkspace } from "../../workspace/roots.ts";
import { type ChangedFile, changedFile, type ScreenedFile, screen } from "./changed-file.ts";
import type { ReviewArguments } from "./definition.ts";
import { reasonsToLeaveOut } from "./leave-out.ts";
import type { Omission } from "./omissions.ts";

const MAX_FILES = 5000;
const MAX_LINES = 5_000_000;
/** Each is named in the manifest. */
const MAX_SECRETS = 100_000;

/** The change that a request names: each file either ready to send, or left out for a reason. */
export async function collectChange(
  request: ReviewArguments,
  run: Run,
): Promise<{ files: ChangedFile[]; omitted: Omission[] }> {
  const { services, signal } = run;
  const folder = requireWorkspace(run.workspace);
  const paths = (request.paths ?? []).map((path) => confine(folder, path).relative);
  const repository = await openRepository({ system: services.system, folder, signal });
  const start = await startingPoint(repository, request.base);
  const comparison = { start, staged: request.staged, renames: true, paths };
  const changes = await listChanges(repository, comparison);
  for (const path of paths) requireKnown(path, folder, changes);

  const reasonToLeaveOut = await reasonsToLeaveOut(run, repository, comparison, changes);
  const omitted: Omission[] = [];
  const wanted: ChangedPath[] = [];
  for (const change of changes) {
    const reason = reasonToLeaveOut(change);
    if (reason) omitted.push({ path: change.path, reason });
    else wanted.push(change);
  }
  requireRoom({ files: wanted.length });

  // All are screened before any is compared, so that a change past a limit is refused quickly.
  const encodingOf = await services.encodings({ workspace: folder, roots: run.roots });
  const screened: ScreenedFile[] = [];
  let lines = 0;
  for await (const sides of readSides(wanted, "stored")) {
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
  return { files, omitted };
}

/** A mistyped path would otherwise pass as one with nothing to review. */
function requireKnown(path: string, folder: string, changes: readonly ChangedPath[]): void {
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
