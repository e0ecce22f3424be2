import { posix } from "node:path";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import { nearest } from "../core/wording.ts";
import type { Visibility } from "../workspace/visibility.ts";
import { bare } from "../workspace/walk.ts";
import { splitRanges } from "./lines.ts";
import type { Missing } from "./manifest.ts";
import type { Reference } from "./references.ts";

// Each suggestion is a pass over every name in the workspace.
const MAX_SUGGESTIONS = 5;

/** The references that matched nothing and deserve a notice. An entry of `files` among them throws. */
export async function reportMissing(
  unmatched: readonly Reference[],
  visibility: Visibility,
): Promise<Missing[]> {
  const required = unmatched.find(({ ifMissing }) => ifMissing === "error");
  const names = new Set(unmatched.filter(({ ifMissing }) => ifMissing === "notice").map(({ name }) => name));
  if (!required && names.size === 0) return [];
  const known = await knownPaths(visibility);
  if (required) {
    const suggestion = nearestPath(required.name, known);
    const remedy = suggestion ? `Did you mean ${suggestion}?` : "Give a path from the workspace's root.";
    throw new GravlockError(
      "not_found",
      `${required.name} matches no file in ${visibility.workspace}.`,
      remedy,
    );
  }
  return [...names].map((reference, at) => {
    const suggestion = at < MAX_SUGGESTIONS ? nearestPath(reference, known) : undefined;
    return { reference, reason: "no_match", ...(suggestion && { nearest: suggestion }) };
  });
}

async function knownPaths(visibility: Visibility): Promise<string[]> {
  const known: string[] = [];
  try {
    for await (const { path, barrier } of visibility.list("")) if (!barrier) known.push(bare(path));
  } catch (error) {
    // A workspace that cannot be listed only costs the suggestion.
    if (toGravlockError(error).code === "cancelled") throw error;
  }
  return known;
}

/** The same name in another folder, else a similar path, else a similar name anywhere. */
function nearestPath(reference: string, known: readonly string[]): string | undefined {
  const path = (splitRanges(reference)?.path ?? reference).replaceAll("\\", "/");
  if (path.includes("*")) return undefined;
  const nameOf = (candidate: string) => posix.basename(candidate).toLowerCase();
  const named = (name: string | undefined) => known.filter((candidate) => nameOf(candidate) === name);
  const namesakes = named(nameOf(path));
  const alike = () => nearest(path, known) ?? named(nearest(nameOf(path), known.map(nameOf)))[0];
  return nearest(path, namesakes) ?? namesakes[0] ?? alike();
}
