import { UNDECODABLE_NOTE } from "../core/text.ts";
import { count } from "../core/wording.ts";
import { listed } from "./listed.ts";
import { type Manifest, SKIP_REASONS } from "./manifest.ts";

/** What a caller has to know of a manifest: one bounded line for each kind of thing that did not go as it was. */
export function noticesOf({ attached, skipped, redacted, missing }: Manifest): string[] {
  const references = (why: string) =>
    missing
      .filter(({ reason }) => reason === why)
      .map(({ reference, nearest }) => `@${reference}${nearest ? ` (did you mean ${nearest}?)` : ""}`);
  const recoded = attached.filter(({ encoding }) => encoding && encoding !== "utf-8");
  return [
    notice("No file matches, so nothing was attached for", references("no_match")),
    notice(
      "There is no workspace, so nothing was attached for",
      references("no_workspace"),
      "Name one with --root.",
    ),
    ...Object.entries(SKIP_REASONS).map(([why, { label, remedy }]) =>
      notice(
        `${why === "secret" ? "Withheld" : "Skipped"} (${label})`,
        skipped.filter(({ reason }) => reason === why).map(({ path }) => path),
        remedy,
      ),
    ),
    notice(
      `Redacted ${count(redacted.length, "secret")}`,
      redacted.map(({ path, line, kind }) => `${path}:${line} (${kind})`),
    ),
    notice(
      "Any images and very long outputs are left out of notebooks",
      attached.filter(({ abridged }) => abridged).map(({ path }) => path),
    ),
    notice(
      "Converted to UTF-8",
      recoded.map(({ path, encoding }) => `${path} (${encoding})`),
    ),
    notice(
      "Not all of the text could be decoded",
      attached.flatMap(({ path, encoding = "", undecodableLine: line }) =>
        line ? `${path} (not valid ${encoding.toUpperCase()}, first on line ${line})` : [],
      ),
      UNDECODABLE_NOTE,
    ),
  ].flat();
}

function notice(what: string, names: readonly string[], remedy = ""): string[] {
  return names.length === 0 ? [] : [`${what}: ${listed(names)}. ${remedy}`.trim()];
}
