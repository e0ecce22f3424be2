import { join } from "node:path";
import type { Settings } from "../core/settings.ts";

/** Where applies and undos keep their journals. It stands apart so that looking there loads none of their code. */
export function journalsOf({ folders }: Pick<Settings, "folders">): string {
  return join(folders.state, "journals");
}
