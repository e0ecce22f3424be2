import { setImmediate as nextTurn } from "node:timers/promises";
import type { System } from "../system/system.ts";
import type { SecretRules } from "../workspace/secrets.ts";
import type { Visibility } from "../workspace/visibility.ts";
import { attachFile, attachPasted, type Context } from "./attach.ts";
import type { Manifest } from "./manifest.ts";
import { findMentions } from "./mentions.ts";
import { reportMissing } from "./missing.ts";
import { resolveReferences, unresolvable } from "./references.ts";
import { type SelectedFile, selectFiles } from "./select.ts";
import { PROMPT } from "./too-large.ts";
import { MAX_CONTEXT_BYTES, refuseOver, weighFiles } from "./weigh.ts";

export type { Context };

export interface ContextRequest {
  prompt: string;
  /** Paths, folders, globs or ranges, with no `@`. One that matches nothing is an error. */
  files?: readonly string[];
  /** Piped input or a diff: redacted, and never searched for references. */
  pasted?: readonly { name: string; text: string }[];
  /** Where to look for references, when the prompt wraps the user's words in ours. */
  scan?: readonly string[];
  /** Whether `file:path` is a reference too. */
  filePrefix?: boolean;
  /** Whether the answer is to be edits, for which a notebook must keep its own lines. */
  forEdits?: boolean;
  /** Whether each line of a file starts with its number. */
  numbered?: boolean;
  /** For the prompt, the pasted texts and the text files together, judged by their sizes before any is read. */
  maxBytes?: number;
  /** The workspace's, or `undefined` when there is no root. */
  visibility: Visibility | undefined;
  system: System;
  secrets: SecretRules;
  signal?: AbortSignal;
}

// Reading is synchronous, so a server's other calls get a turn this often.
const FILES_PER_TURN = 64;

/** Finds, reads and redacts all that a request refers to. It needs no backend, so it refuses before one starts. */
export async function gatherContext(request: ContextRequest): Promise<Context> {
  const {
    prompt,
    pasted = [],
    numbered = false,
    forEdits = false,
    maxBytes = MAX_CONTEXT_BYTES,
    secrets,
    signal,
  } = request;
  const given = [{ name: PROMPT, text: prompt }, ...pasted].map(({ name, text }) => ({
    path: name,
    bytes: Buffer.byteLength(text),
  }));
  refuseOver(Math.min(maxBytes, MAX_CONTEXT_BYTES), given);
  const found = await findFiles(request);
  const encodingOf = (path: string) => request.visibility?.encodingOf(path);
  const { files, skipped } = weighFiles(found.files, given, maxBytes, encodingOf);

  const manifest = {
    attached: [],
    pasted: [],
    skipped: [...found.skipped, ...skipped],
    redacted: [],
    missing: found.missing,
  };
  const context: Context = { prompt, blocks: [], media: [], numbered, forEdits, manifest };
  for (const { name, text } of pasted) await attachPasted(context, name, text, secrets);
  for (const [at, file] of files.entries()) {
    if (at % FILES_PER_TURN === 0) await nextTurn();
    signal?.throwIfAborted();
    await attachFile(context, file, secrets, encodingOf(file.relative));
  }
  return context;
}

async function findFiles(
  request: ContextRequest,
): Promise<{ files: SelectedFile[] } & Pick<Manifest, "skipped" | "missing">> {
  const { prompt, scan = [prompt], files = [], filePrefix = false, visibility, system } = request;
  const mentions = findMentions(scan, filePrefix);
  if (visibility === undefined) {
    const names = [...new Set(unresolvable(files, mentions))];
    return {
      files: [],
      skipped: [],
      missing: names.map((reference) => ({ reference, reason: "no_workspace" })),
    };
  }
  const { unmatched, ...selection } = await selectFiles(
    resolveReferences(system.host, visibility.workspace, files, mentions),
    visibility,
  );
  return { ...selection, missing: await reportMissing(unmatched, visibility) };
}
