import type { Settings } from "../core/settings.ts";
import type { Check } from "../gate/verify.ts";
import { realPathOf } from "../workspace/confine.ts";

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
