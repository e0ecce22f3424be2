import { noticesOf } from "../../context/manifest.ts";
import { type ErrorCode, GravlockError } from "../../core/errors.ts";
import { listed } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import type { Provenance } from "../ask/index.ts";
import { askInParts, type Part } from "./ask-parts.ts";
import type { ChangedFile } from "./changed-file.ts";
import { collectChange } from "./collect.ts";
import { confirmClaims, type Finding, type Unconfirmed } from "./confirm.ts";
import type { ReviewArguments } from "./definition.ts";
import { manifestOf } from "./message.ts";
import { isGap, type Omission, omissionNotices } from "./omissions.ts";
import { pieceOf } from "./parts.ts";

export interface Review {
  /** False when a part failed, or a file that should have been reviewed could not be. */
  complete: boolean;
  findings: Finding[];
  unconfirmed: Unconfirmed[];
  /** The files whose whole change was reviewed. */
  reviewed: string[];
  omitted: Omission[];
  /** How many messages the change was shared among. */
  parts: number;
  failures: { files: string[]; code: ErrorCode; message: string }[];
  /** Null when there was nothing to send. */
  provenance: Provenance | null;
}

export async function review(request: ReviewArguments, run: Run): Promise<Review> {
  if (request.base && request.staged)
    throw new GravlockError("invalid_usage", "base and staged each choose what to review.", "Give one.");
  run.status("Reading the change");
  const { files, omitted } = await collectChange(request, run);
  run.notify(...omissionNotices(omitted));

  const parts = files.length > 0 ? await askInParts(files.map(pieceOf), request, run) : [];
  run.signal.throwIfAborted();
  const claims = parts.flatMap((part) => part.claims);
  if (claims.length === 0 && parts[0]?.error && parts.every(({ error }) => error)) throw parts[0].error;

  const failures = parts.flatMap(({ pieces, error }) =>
    error
      ? { files: [...new Set(pieces.map(({ path }) => path))], code: error.code, message: error.message }
      : [],
  );
  const failed = new Set(failures.flatMap((failure) => failure.files));
  const answered = parts.filter(({ said }) => said);
  const provenance = provenanceOf(answered, files, run);
  run.notify(...(provenance ? noticesOf(provenance.manifest) : []), diffAloneNotice(answered, files));
  return {
    complete: failures.length === 0 && !omitted.some(isGap),
    ...confirmClaims(claims, files),
    reviewed: files.map(({ path }) => path).filter((path) => !failed.has(path)),
    omitted,
    parts: parts.length,
    failures,
    provenance,
  };
}

function provenanceOf(parts: readonly Part[], files: readonly ChangedFile[], run: Run): Provenance | null {
  const said = parts[0]?.said;
  if (!said) return null;
  const redacted = files.flatMap(({ path, redacted }) => redacted.map((secret) => ({ path, ...secret })));
  const sent = manifestOf(parts.flatMap(({ pieces }) => pieces));
  const faults = new Map(files.map(({ path, fault }) => [path, fault]));
  const manifest = {
    ...sent,
    attached: sent.attached.map((file) => ({ ...file, ...faults.get(file.path) })),
    redacted,
  };
  return {
    backend: said.backend,
    model: said.model ?? null,
    usage: run.usage ?? null,
    cost: run.cost,
    session: null,
    manifest,
  };
}

function diffAloneNotice(parts: readonly Part[], files: readonly ChangedFile[]): string | undefined {
  const bare = new Set(
    parts.flatMap(({ pieces }) => pieces.flatMap(({ path, whole }) => (whole.length > 0 ? [] : path))),
  );
  const alone = files.filter(({ path, after }) => after.length > 0 && bare.has(path)).map(({ path }) => path);
  return alone.length > 0
    ? `Too large to send whole, so only the diff was sent: ${listed(alone)}.`
    : undefined;
}
