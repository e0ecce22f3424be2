import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { grouped } from "../../core/wording.ts";

// For one side of one file. A diff holds both texts several times over, and several objects for each line.
export const MAX_TEXT_BYTES = 4 * MIB;
export const MAX_TEXT_LINES = 100_000;

const MAX_FILES = 5000;
const MAX_LINES = 5_000_000;
/** Each is named in the manifest. */
const MAX_SECRETS = 100_000;

/** Refuses a change of which this much has been seen. Lines are those of both sides. */
export function requireRoom({ files = 0, lines = 0, secrets = 0 }): void {
  const reason =
    (files > MAX_FILES &&
      `${grouped(files)} files changed, over the limit of ${grouped(MAX_FILES)} for one review.`) ||
    (lines > MAX_LINES &&
      `The changed files come to over ${grouped(MAX_LINES)} lines, before and after together.`) ||
    (secrets > MAX_SECRETS && `The changed files hold over ${grouped(MAX_SECRETS)} secrets.`);
  if (reason)
    throw new GravlockError(
      "too_large",
      reason,
      "Name fewer paths, or list generated files in .gravlockignore.",
    );
}
