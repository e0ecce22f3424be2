import { GravlockError } from "../core/errors.ts";
import type { Runtime } from "../core/runtime.ts";
import { listed } from "../core/wording.ts";
import type { Capabilities, Turn } from "./backend.ts";
import { levelsOf, splitLevel } from "./models.ts";

/** What a conversation asks of every runtime that may answer in it. */
export interface Needs {
  search?: boolean;
  /** A schema is no mere help here, as it is in a review. */
  needsSchema?: boolean;
  thinking?: Turn["thinking"];
}

const USE_API = "Use the api backend, which can: pass --backend api, or set GRAVLOCK_BACKEND=api.";
const USE_KEY =
  "Vertex AI has no Files API. With a GEMINI_API_KEY in place of Vertex AI's switch, api uploads such files.";

/** Refuses a runtime that lacks what is asked for, so that nothing is dropped on the way. */
export function requireAbilities({ backend, id = "" }: Runtime, can: Capabilities, needs: Needs): void {
  if (needs.search && !can.searchesWeb)
    throw lacking(`${backend} cannot search the web and list its sources`);
  if (needs.needsSchema && !can.takesSchema) throw lacking(`${backend} cannot hold its answer to a schema`);

  // agy lists its names with their levels, so only a name for the API can end in a wrong one.
  const { model, level: inName } = splitLevel(id);
  const level = needs.thinking ?? (backend === "api" ? inName : undefined);
  if (!level) return;
  if (can.thinkingLevels.length === 0) throw lacking(`${backend} cannot set a thinking level`);
  const levels = can.thinkingLevels.filter((one) => levelsOf(model)?.includes(one) ?? true);
  if (levels.some((one) => one === level)) return;
  const remedy = `Choose one of ${levels.join(", ")}, or another model.`;
  throw lacking(`${model || backend} has no thinking level "${level}"`, remedy);
}

/** The same for a message's media. */
export function requireMedia({ backend }: Runtime, can: Capabilities, media: Turn["media"]): void {
  const untaken = media.filter(({ mimeType }) => !can.mediaTypes.includes(mimeType)).map(({ path }) => path);
  if (untaken.length === 0) return;
  const remedy = `${backend === "api" ? USE_KEY : USE_API} If the model need not see a file, write its path with no @.`;
  throw lacking(`${backend} cannot take ${listed(untaken)}`, remedy);
}

function lacking(what: string, remedy = USE_API): GravlockError {
  return new GravlockError("unsupported", `${what}, so nothing was sent.`, remedy);
}
