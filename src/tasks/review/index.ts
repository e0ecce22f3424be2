import { noticesOf } from "../../context/manifest.ts";
import type { ErrorCode } from "../../core/errors.ts";
import type { Run } from "../../runs/run.ts";
import type { Provenance } from "../ask/index.ts";
import { askReviewers, type Part } from "./ask-parts.ts";
import type { ChangedFile } from "./changed-file.ts";
import type { ReviewRequest } from "./collect.ts";
import { type CreditedClaim, confirmClaims, type Finding, type Unconfirmed } from "./confirm.ts";
import { mergeFindings } from "./merge.ts";
import { isGap, type Omission } from "./omissions.ts";
import { planReview, requestsOf } from "./plan.ts";
import { diffAloneNotice, manifestFor, prepareReview } from "./prepare.ts";

export interface Review {
  /** False when a part failed, or a file that should have been reviewed could not be. */
  complete: boolean;
  findings: Finding[];
  unconfirmed: Unconfirmed[];
  /** The files whose whole change was reviewed, by one model at least. */
  reviewed: string[];
  omitted: Omission[];
  /** How many messages the change was shared among, for one model. */
  parts: number;
  /** Set when several were asked. */
  models?: string[];
  failures: { files: string[]; code: ErrorCode; message: string; model?: string }[];
  /** Null when there was nothing to send. */
  provenance: Provenance | null;
}

export async function review(request: ReviewRequest, run: Run): Promise<Review> {
  const { files, omitted, pieces, context } = await prepareReview(request, run);
  run.budget.requireRoomFor(requestsOf(await planReview(pieces, context, request, run)));
  const parts = files.length > 0 ? await askReviewers(pieces, context, request, run) : [];
  run.signal.throwIfAborted();
  const failures = parts.flatMap(failureOf);
  const claims = parts.flatMap(claimsOf);
  if (claims.length === 0 && parts[0]?.error && parts.every(({ error }) => error)) {
    run.notify(...failures.map(({ model, code }) => model && `${model} failed with ${code}.`));
    throw parts[0].error;
  }

  const { findings, unconfirmed } = await confirmClaims(claims, files, context.tree);
  run.signal.throwIfAborted();
  const answered = parts.filter(({ said }) => said);
  const provenance = provenanceOf(answered, files, run);
  run.notify(...(provenance ? noticesOf(provenance.manifest) : []), diffAloneNotice(answered, files));
  const { models } = request;
  const reviewers = (models ?? [undefined]).map((name) => parts.filter(({ model }) => model === name));
  const missed = reviewers.map((own) => new Set(own.flatMap(failureOf).flatMap((failure) => failure.files)));
  const complete = failures.length === 0 && !omitted.some(isGap);
  if (!complete) run.concludePartial("The review is incomplete.", failures[0]?.code);
  return {
    complete,
    findings: models ? mergeFindings(findings) : findings,
    unconfirmed: models ? mergeFindings(unconfirmed) : unconfirmed,
    reviewed: files.map(({ path }) => path).filter((path) => missed.some((paths) => !paths.has(path))),
    omitted,
    parts: Math.max(...reviewers.map((own) => own.length)),
    ...(models && { models }),
    failures,
    provenance,
  };
}

function failureOf({ pieces, error, model }: Part): Review["failures"] {
  const files = [...new Set(pieces.map(({ path }) => path))];
  return error ? [{ files, code: error.code, message: error.message, ...(model && { model }) }] : [];
}

function claimsOf({ claims, model }: Part): CreditedClaim[] {
  if (!model) return claims;
  return claims.map((claim) => {
    const { severity, problem, suggestion } = claim;
    return { ...claim, foundBy: [{ model, severity, problem, suggestion }] };
  });
}

function provenanceOf(parts: readonly Part[], files: readonly ChangedFile[], run: Run): Provenance | null {
  const [first] = parts;
  if (!first?.said) return null;
  const models = new Set(parts.flatMap(({ said }) => said?.model ?? []));
  return {
    backend: first.said.backend,
    model: [...models].join(", ") || null,
    usage: run.usage ?? null,
    cost: run.cost,
    session: null,
    manifest: manifestFor(parts, files),
  };
}
