import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Settings } from "../core/settings.ts";

/** Where applies and undos keep their journals. This file stands apart so that looking there loads none of their code. */
export function journalsOf({ folders }: Pick<Settings, "folders">): string {
  return join(folders.state, "journals");
}

/** Whether a write is under way, or was cut off. */
export async function hasJournals(settings: Pick<Settings, "folders">): Promise<boolean> {
  const entries = await readdir(journalsOf(settings), { withFileTypes: true }).catch(() => []);
  return entries.some((entry) => entry.isFile());
}
