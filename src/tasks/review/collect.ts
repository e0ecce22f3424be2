import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { GravlockError } from "../../core/errors.ts";
import { requireSoundPolicies } from "../../gate/load-policy.ts";
import { confine } from "../../workspace/confine.ts";
import { type ChangedPath, isUnder, listChanges } from "../../workspace/git-changes.ts";
import { openRepository, startingPoint } from "../../workspace/git-repository.ts";
import { readSides } from "../../workspace/git-sides.ts";
import { hidingRules } from "../../workspace/ignore-rules.ts";
import { requireWorkspace } from "../../workspace/roots.ts";
import type { ReviewArguments } from "../arguments.ts";
import { readRules } from "../read-rules.ts";
import type { Run } from "../run.ts";
import { type ChangedFile, changedFile } from "./changed-file.ts";
import { requireRoom } from "./limits.ts";
import type { Omission } from "./omissions.ts";
import { type Screened, screen } from "./screen.ts";

const GENERATED =
  /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json|go\.sum)$|\.(lock|min\.js|min\.css|js\.map|css\.map)$/;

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
  const changes = await listChanges(repository, { start, staged: request.staged, renames: true, paths });
  for (const path of paths) requireKnown(path, folder, changes);

  const secrets = await services.secrets(run);
  const mayRead = readRules(services, { workspace: folder, roots: run.roots });
  const isHidden = hidingRules(services.host, folder);
  const reasonToSkip = ({ path, from, obstacle }: ChangedPath): Omission["reason"] | undefined => {
    if (secrets.withholds(path) || secrets.withholds(from)) return "secret";
    if (obstacle || paths.includes(path)) return obstacle;
    if (isHidden(path) || isHidden(from)) return "ignored";
    return GENERATED.test(path) ? "generated" : undefined;
  };
  const denial = ({ path, from }: ChangedPath) => {
    const denied = [path, from].find((name) => !mayRead(name));
    if (denied === undefined) return undefined;
    // A typo in a policy must not pass for a review that found nothing.
    requireSoundPolicies(folder, denied);
    return "denied";
  };
  const omitted: Omission[] = [];
  const wanted: ChangedPath[] = [];
  for (const change of changes) {
    const reason = reasonToSkip(change) ?? denial(change);
    if (reason) omitted.push({ path: change.path, reason });
    else wanted.push(change);
  }
  requireRoom({ files: wanted.length });

  // All are screened before any is compared, so that a change past a limit is refused quickly.
  const screened: Screened[] = [];
  let lines = 0;
  for await (const sides of readSides(wanted, "stored")) {
    const file = "reason" in sides ? sides : screen(sides);
    if ("reason" in file) omitted.push(file);
    else {
      screened.push(file);
      lines += file.lines;
      requireRoom({ lines });
    }
  }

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
  if (
    existsSync(join(folder, path)) ||
    changes.some((change) => isUnder([path], change.path) || isUnder([path], change.from))
  )
    return;
  const remedy = "Give a file or a folder, from the workspace's root. Globs are not expanded.";
  throw new GravlockError("not_found", `${path} is neither in the workspace nor in the change.`, remedy);
}
