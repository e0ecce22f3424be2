import { UNPRICED } from "../../backends/prices.ts";
import { recoverIfNeeded } from "../../changes/recover.ts";
import { describeManifest, type Manifest } from "../../context/manifest.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { runtimeName } from "../../core/runtime.ts";
import { count, dollars } from "../../core/wording.ts";
import type { Document } from "../../present/pages.ts";
import { estimateOf } from "../../runs/budget.ts";
import { Run } from "../../runs/run.ts";
import type { ReviewRequest } from "./collect.ts";
import type { Omission } from "./omissions.ts";
import { requireFit } from "./parts.ts";
import { planReview, requestsOf } from "./plan.ts";
import { diffAloneNotice, manifestFor, prepareReview } from "./prepare.ts";

interface UnsentReview {
  /** One for each part and model. */
  messages: { runtime: string | null; files: string[]; tokens: number; cost: number | null; text: string }[];
  /** For one model. */
  parts: number;
  /** Estimates for all the messages, without the answers or what a model goes on to read. */
  tokens: number;
  cost: number | null;
  omitted: Omission[];
  manifest: Manifest;
  notices: string[];
}

const UNSENDABLE = "As things are, this would be refused.";

/** What a review would send. Its run is never started, and so is not on record. */
export async function dryRun(
  request: ReviewRequest,
  { services, workspace, signal }: Pick<Run, "services" | "workspace" | "signal">,
): Promise<UnsentReview> {
  const run = new Run(services, { kind: "review", workspace, signal, maxCost: request.maxCost });
  run.notify(...(await recoverIfNeeded(services, signal)));
  const { files, omitted, pieces, context } = await prepareReview(request, run);
  const plans = await planReview(pieces, context, request, run);
  const messages: UnsentReview["messages"] = [];
  const sent = [];
  for (const { model, runtime, form, parts } of plans) {
    const name = runtime instanceof GravlockError ? null : runtimeName(runtime);
    if (runtime instanceof GravlockError) run.notify(`${UNSENDABLE} ${runtime.message}`);
    for (const pieces of parts) {
      requireFit(pieces, form.room);
      const { text, beside, notices } = await form.fill(pieces);
      const files = [...new Set(pieces.map(({ path }) => path))];
      const planned = {
        runtime: runtime instanceof GravlockError ? UNPRICED : runtime,
        bytes: Buffer.byteLength(text),
      };
      messages.push({ runtime: name, files, ...estimateOf([planned], services.host.now()), text });
      sent.push({ model, pieces, beside });
      run.notify(...notices);
    }
  }
  run.notify(diffAloneNotice(sent, files));
  try {
    run.budget.requireRoomFor(requestsOf(plans));
  } catch (error) {
    run.notify(`${UNSENDABLE} ${toGravlockError(error).message}`);
  }
  const costs = messages.flatMap(({ cost }) => cost ?? []);
  return {
    messages,
    parts: Math.max(0, ...plans.map(({ parts }) => parts.length)),
    tokens: messages.reduce((sum, { tokens }) => sum + tokens, 0),
    cost: costs.length === messages.length ? costs.reduce((sum, cost) => sum + cost, 0) : null,
    omitted,
    manifest: manifestFor(sent, files),
    notices: run.notices,
  };
}

export function presentDryRun({ messages, parts, tokens, cost, manifest }: UnsentReview): Document {
  const runtimes = [...new Set(messages.flatMap(({ runtime }) => runtime ?? []))];
  const total = `${count(parts, "part")}${runtimes.length > 0 ? ` to ${runtimes.join(" and ")}` : ""}, about ${count(tokens, "token")}`;
  return {
    blocks: [...new Set(messages.map(({ text }) => text))],
    verbatim: true,
    footer: `${describeManifest(manifest)}\n${total}${cost === null ? ", at no known price" : ` and ${dollars(cost)}`}, before any reading or answer`,
  };
}
