import { type Dirent, existsSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { pacer } from "../../core/pace.ts";
import { grouped } from "../../core/wording.ts";
import { isInside } from "../../workspace/confine.ts";
import type { SecretRules } from "../../workspace/secrets.ts";
import { AGENT_SETTINGS, POLICY_FILES } from "../../workspace/settings-files.ts";
import { walk } from "../../workspace/walk.ts";

interface Guarded {
  secret: string[];
  readOnly: string[];
}

/** Whatever is written here is later run, or obeyed, outside the sandbox. */
const CONFIGURATION = new Set([".git", ".vscode", ...POLICY_FILES, ...AGENT_SETTINGS]);
// Packages are published, so they hold no secret of the user's; and they need their own `.pem` files.
const NOT_SEARCHED = new Set([".git", "node_modules", "site-packages"]);
const MAX_ENTRIES = 500_000;
// Each is a mount, and bubblewrap takes 9,000 arguments.
const MAX_GUARDED = 2000;

/** What a command must not read, or not change, inside its own folder. Ignore files play no part in this. */
export async function guardedIn(root: string, secrets: SecretRules, signal?: AbortSignal): Promise<Guarded> {
  const guarded: Guarded = { secret: [], readOnly: [] };
  // A command could give itself leave to enter a folder that we cannot look into, so that one is hidden whole.
  const hide = (folder: string) => guarded.secret.push(join(root, folder));
  const pace = pacer(signal);
  let seen = 0;
  for (const { path, dirent, enter } of walk(root, "", hide)) {
    if (pace.isDue()) await pace.rest();
    const guard = guardOf(path, dirent, secrets);
    if (guard) guarded[guard].push(...placeOf(root, path, dirent, guard === "secret"));
    if (guard !== "secret" && !NOT_SEARCHED.has(dirent.name)) enter();
    if (++seen > MAX_ENTRIES || guarded.secret.length + guarded.readOnly.length > MAX_GUARDED)
      throw tooMany();
  }
  return guarded;
}

function guardOf(relative: string, { name }: Dirent, secrets: SecretRules): keyof Guarded | undefined {
  // `.git` is withheld from reading, but builds and tests run git.
  if (name !== ".git" && secrets.withholds(relative)) return "secret";
  return CONFIGURATION.has(name.toLowerCase()) ? "readOnly" : undefined;
}

/** A mount lands where a link leads, so a link called `.claude` must not get the home folder shown. */
function placeOf(root: string, relative: string, entry: Dirent, isSecret: boolean): string[] {
  const path = join(root, relative);
  if (!entry.isSymbolicLink()) return [path];
  if (!existsSync(path)) return [];
  const real = realpathSync.native(path);
  return (isSecret && statSync(real).isFile()) || (real !== root && isInside(root, real)) ? [real] : [];
}

function tooMany(): GravlockError {
  const reason = `The sandbox cannot guard a workspace with over ${grouped(MAX_ENTRIES)} entries, or over ${grouped(MAX_GUARDED)} secret and configuration files.`;
  return new GravlockError(
    "too_large",
    reason,
    "Use a smaller workspace, or list test keys under allowSecrets in your config.",
  );
}
