import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { isGuidanceFile } from "../../context/guidance.ts";
import type { System } from "../../system/system.ts";
import { statsAt } from "../../workspace/stats.ts";

/** The briefing holds the project's guidance. agy would load it again from its folder, whole and at any size. */
export async function withoutGuidance<T>(stage: string, system: System, work: () => Promise<T>): Promise<T> {
  const names = readdirSync(stage).filter(isGuidanceFile);
  const aside = system.scratch("guidance");
  for (const name of names) renameSync(join(stage, name), join(aside.path, name));
  try {
    return await work();
  } finally {
    // One that agy wrote in its place is part of the change, for policy to judge.
    for (const name of names.filter((each) => !statsAt(join(stage, each))))
      renameSync(join(aside.path, name), join(stage, name));
    await aside.remove();
  }
}
