import { recoverIfNeeded } from "../../changes/recover.ts";
import { describeManifest, type Manifest } from "../../context/manifest.ts";
import { packContext } from "../../context/pack.ts";
import type { Document } from "../../present/pages.ts";
import { gather } from "../../runs/gather.ts";
import type { Run } from "../../runs/run.ts";
import { editRequest } from "./change-mode/prompt.ts";
import type { Question } from "./index.ts";

interface DryRun {
  text: string;
  manifest: Manifest;
  notices: string[];
}

const NO_LIMIT = Number.POSITIVE_INFINITY;

/** What a question would send. No backend is chosen, so no backend's limits apply. */
export async function dryRun(
  question: Question & { changeMode: boolean },
  scope: Pick<Run, "services" | "workspace" | "signal">,
): Promise<DryRun> {
  const recovered = await recoverIfNeeded(scope.services, scope.signal);
  const request = question.changeMode ? editRequest(question) : question;
  const context = await gather({ ...request, maxBytes: NO_LIMIT }, scope);
  const mediaTypes = context.media.map(({ mimeType }) => mimeType);
  const packed = packContext(context, { maxTextBytes: NO_LIMIT, maxMediaBytes: NO_LIMIT, mediaTypes });
  return { text: packed.text, manifest: packed.manifest, notices: [...recovered, ...packed.notices] };
}

export function presentDryRun({ text, manifest }: DryRun): Document {
  return { blocks: [text], verbatim: true, footer: describeManifest(manifest) };
}
