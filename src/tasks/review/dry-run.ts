import { recoverIfNeeded } from "../../changes/recover.ts";
import { describeManifest, type Manifest } from "../../context/manifest.ts";
import { GravlockError } from "../../core/errors.ts";
import { runtimeName } from "../../core/runtime.ts";
import { count } from "../../core/wording.ts";
import type { Document } from "../../present/pages.ts";
import { Run } from "../../runs/run.ts";
import type { ReviewRequest } from "./collect.ts";
import type { Omission } from "./omissions.ts";
import { requireFewParts, requireFit } from "./parts.ts";
import { planReview } from "./plan.ts";
import { diffAloneNotice, manifestFor, prepareReview } from "./prepare.ts";

interface UnsentReview {
  /** One for each part and model. */
  messages: { runtime: string | null; files: string[]; tokens: number; text: string }[];
  /** For one model. */
  parts: number;
  /** Estimates for all the messages. What a model goes on to read is not known yet. */
  tokens: number;
  cost: number | null;
  omitted: Omission[];
  manifest: Manifest;
  notices: string[];
}

/** What a review would send. Its run is never started, and so is not on record. */
export async function dryRun(
  request: ReviewRequest,
  { services, workspace, signal }: Pick<Run, "services" | "workspace" | "signal">,
): Promise<UnsentReview> {
  const run = new Run(services, { kind: "review", workspace, signal });
  run.notify(...(await recoverIfNeeded(services, signal)));
  const { files, omitted, pieces, context } = await prepareReview(request, run);
  const plans = files.length > 0 ? await planReview(pieces, context, request, run) : [];
  const messages: UnsentReview["messages"] = [];
  const sent = [];
  for (const { model, runtime, form, parts } of plans) {
    const name = runtime instanceof GravlockError ? null : runtimeName(runtime);
    if (runtime instanceof GravlockError)
      run.notify(`The review could not be sent as things are. ${runtime.message}`);
    requireFewParts(parts.length);
    for (const pieces of parts) {
      requireFit(pieces, form.room);
      const { text, beside, notices } = await form.fill(pieces);
      const files = [...new Set(pieces.map(({ path }) => path))];
      messages.push({ runtime: name, files, tokens: Math.ceil(Buffer.byteLength(text) / 4), text });
      sent.push({ model, pieces, beside });
      run.notify(...notices);
    }
  }
  run.notify(diffAloneNotice(sent, files));
  return {
    messages,
    parts: Math.max(0, ...plans.map(({ parts }) => parts.length)),
    tokens: messages.reduce((sum, { tokens }) => sum + tokens, 0),
    cost: null,
    omitted,
    manifest: manifestFor(sent, files),
    notices: run.notices,
  };
}

export function presentDryRun({ messages, parts, tokens, manifest }: UnsentReview): Document {
  const runtimes = [...new Set(messages.flatMap(({ runtime }) => runtime ?? []))];
  const total = `${count(parts, "part")}${runtimes.length > 0 ? ` to ${runtimes.join(" and ")}` : ""}, about ${count(tokens, "token")}`;
  return {
    blocks: [...new Set(messages.map(({ text }) => text))],
    verbatim: true,
    footer: `${describeManifest(manifest)}\n${total}`,
  };
}
