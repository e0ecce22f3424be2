import type { Check } from "../checks/check.ts";
import { GravlockError } from "../core/errors.ts";
import type { Settings } from "../core/settings.ts";
import { admitCheck } from "../gate/check.ts";
import type { GateScope } from "../gate/scope.ts";
import { confine, realPathOf } from "../workspace/confine.ts";

interface CheckRequest {
  verify?: string;
  noVerify?: boolean;
  expect?: "fix";
  junit?: string;
  by: "command line" | "caller";
}

/**
 * The verify command of a run: the one given, or else the one in the user's config for this very workspace.
 * That of a folder above would run in a copy of the subfolder alone, where it may find no tests and pass.
 */
export function checkFor(
  settings: Settings,
  workspace: string,
  given: { command: string | undefined; chosenBy: Check["chosenBy"] },
): Check | undefined {
  const { verify, network = false } =
    settings.workspaces.find(({ path }) => realPathOf(path) === workspace) ?? {};
  const { command, chosenBy } = given;
  // The network is the user's to grant, so a command that a calling model made up never gets it.
  if (command && chosenBy === "caller" && command !== verify) return { command, chosenBy };
  if (command && chosenBy !== "caller") return { command, chosenBy, network };
  return verify === undefined ? undefined : { command: verify, chosenBy: "config", network };
}

/** The check of `delegate` and `verify`, which fall back on the project's usual one. Throws if it may not run. */
export async function chooseCheck(
  { verify, noVerify, expect, junit, by }: CheckRequest,
  scope: GateScope,
): Promise<Check | undefined> {
  const { settings, workspace } = scope;
  if (noVerify && (verify ?? expect ?? junit) !== undefined) {
    const reason = "--no-verify runs no check, so it cannot go with --verify, --expect or --junit.";
    throw new GravlockError("invalid_usage", reason, "Leave one of them out.");
  }
  if (noVerify) return undefined;
  const check = checkFor(settings, workspace, { command: verify, chosenBy: by }) ?? (await usualIn(scope));
  if (!check && (expect ?? junit) !== undefined)
    throw new GravlockError("invalid_usage", "--expect and --junit need a check.", "Name one with --verify.");
  if (!check) return undefined;
  await admitCheck(check, scope);
  return { ...check, expect, junit: junit && confine(workspace, junit).relative };
}

/** The repository wrote this command, and the user has not asked for it, so it never runs unconfined. */
async function usualIn({
  workspace,
  system,
  settings,
  sandbox,
  notify,
}: GateScope): Promise<Check | undefined> {
  const { usualCheck } = await import("../checks/usual-check.ts");
  const command = usualCheck(workspace, system.host);
  if (command === undefined) notify("No usual check was found in this project. Name one with --verify.");
  else if (await sandbox()) return checkFor(settings, workspace, { command, chosenBy: "project" });
  else
    notify(
      `No OS sandbox works here, so \`${command}\` was not run. To run it unconfined, name it with --verify.`,
    );
  return undefined;
}
