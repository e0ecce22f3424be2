import type { HeldFile } from "../core/message.ts";
import { UNDECODABLE_NOTE } from "../core/text.ts";
import { count, listed, printable, size } from "../core/wording.ts";
import { type LineRange, mergeRanges } from "./lines.ts";

/** What went into a message and what did not, as plain data. Paths are from the workspace's root. */
export interface Manifest {
  attached: AttachedFile[];
  pasted: { name: string; bytes: number }[];
  skipped: SkippedFile[];
  /** `path` is a file's, or the name of a pasted text. */
  redacted: { path: string; line: number; kind: string }[];
  missing: MissingReference[];
  /** In a follow-up: the files that earlier turns brought, and those of them that were asked for again. */
  held?: readonly HeldFile[];
  unchanged?: string[];
}

export interface AttachedFile {
  path: string;
  /** As sent, without line numbers. */
  bytes: number;
  /** The SHA-256 of the whole file as a model sees it: decoded and redacted, without line numbers. */
  digest?: string;
  /** Absent when the whole file was sent. */
  lines?: LineRange[];
  /** How a text was stored. */
  encoding?: string;
  /** The first line with bytes that are not valid in that encoding. */
  undecodableLine?: number;
  /** A notebook that went without its images, and perhaps as its cells. */
  abridged?: boolean;
  /** The MIME type of a file that is not text. */
  media?: string;
}

export interface SkippedFile {
  /** A folder's ends with a slash. */
  path: string;
  reason: keyof typeof SKIP_REASONS;
}

export interface MissingReference {
  reference: string;
  reason: "no_match" | "no_workspace" | "excludes_nothing";
  nearest?: string;
}

export const SKIP_REASONS = {
  secret: { label: "may hold secrets", remedy: "To send one, add it to allowSecrets in your config.json." },
  denied: { label: "policy forbids reading it", remedy: "`gravlock policy check read FILE` shows the rule." },
  hidden: {
    label: "hidden by .gravlockignore or .geminiignore",
    remedy: "To send a hidden file, give its own path on the command line.",
  },
  ignored: { label: "ignored", remedy: "To send an ignored file, give its own path." },
  excluded: { label: "excluded", remedy: "" },
  generated: { label: "lock or generated file", remedy: "To send one, give its own path." },
  binary: {
    label: "binary",
    remedy:
      'Video, audio and Office files go only by their own paths. UTF-16 with no BOM needs "encodings" in config.json.',
  },
  symlink: { label: "symlink, not followed", remedy: "" },
  special: { label: "pipe, socket or device", remedy: "" },
  unreadable: { label: "could not be read", remedy: "" },
  folder_media: { label: "too many images and PDFs for a folder", remedy: "Name those that matter." },
  unsupported_media: { label: "this backend does not take this kind of image or PDF", remedy: "" },
};

export function emptyManifest(): Manifest {
  return { attached: [], pasted: [], skipped: [], redacted: [], missing: [] };
}

/** One manifest for several messages, in order. A file that they share is listed once. */
export function joinManifests(manifests: readonly Manifest[]): Manifest {
  const attached = new Map<string, AttachedFile>();
  for (const file of manifests.flatMap((manifest) => manifest.attached)) {
    const earlier = attached.get(file.path);
    const lines = earlier && mergeRanges([...(earlier.lines ?? []), ...(file.lines ?? [])]);
    attached.set(file.path, earlier ? { ...file, bytes: earlier.bytes + file.bytes, lines } : file);
  }
  return {
    attached: [...attached.values()].sort(byPath),
    pasted: manifests.flatMap(({ pasted }) => pasted),
    skipped: manifests.flatMap(({ skipped }) => skipped).sort(byPath),
    redacted: manifests.flatMap(({ redacted }) => redacted),
    missing: manifests.flatMap(({ missing }) => missing),
  };
}

export function byPath(a: { path: string }, b: { path: string }): number {
  return a.path < b.path ? -1 : 1;
}

/** The whole manifest for a person to read: a line for each entry, then the total. */
export function describeManifest({ attached, pasted, skipped, redacted, missing }: Manifest): string {
  const rows = [
    ...attached.map((file) => `attached  ${file.path} (${detailsOf(file)})`),
    ...pasted.map(({ name, bytes }) => `pasted    ${name} (${size(bytes)})`),
    ...skipped.map(
      ({ path, reason }) =>
        `${reason === "secret" ? "withheld" : "skipped "}  ${path} (${SKIP_REASONS[reason].label})`,
    ),
    ...redacted.map(({ path, line, kind }) => `redacted  ${path}:${line} (${kind})`),
    ...missing.map(
      ({ reference, nearest }) => `missing   ${reference}${nearest ? ` (nearest: ${nearest})` : ""}`,
    ),
    `${count(attached.length, "file")} attached, ${size(totalOf(attached))}`,
  ];
  return rows.map(printable).join("\n");
}

/** A dry run's files in one line, however many they are. */
export function describeUnsent({ attached }: Manifest): string {
  const names = attached.length > 0 ? `: ${listed(attached.map(({ path }) => path))}` : "";
  return `Nothing was sent. A real run would attach ${count(attached.length, "file")}, ${size(totalOf(attached))}${names}`;
}

function detailsOf({ bytes, lines, encoding, abridged, media }: AttachedFile): string {
  const ranges = lines && `lines ${lines.map(({ start, end }) => `${start}-${end}`).join(", ")}`;
  return [size(bytes), ranges, encoding !== "utf-8" && encoding, abridged && "abridged", media]
    .filter(Boolean)
    .join(", ");
}

/** What a caller has to know of a manifest: one bounded line for each kind of thing that did not go as it was. */
export function noticesOf({ attached, skipped, redacted, missing, unchanged = [] }: Manifest): string[] {
  const references = (why: string) =>
    missing
      .filter(({ reason }) => reason === why)
      .map(({ reference, nearest }) => `@${reference}${nearest ? ` (did you mean ${nearest}?)` : ""}`);
  const recoded = attached.filter(({ encoding }) => encoding && encoding !== "utf-8");
  return [
    notice("No file matches, so nothing was attached for", references("no_match")),
    notice(
      "There is no workspace, so nothing was attached for",
      references("no_workspace"),
      "Name one with --root.",
    ),
    notice(
      "Nothing was excluded by",
      missing.filter(({ reason }) => reason === "excludes_nothing").map(({ reference }) => reference),
      "A glob with a slash starts at the workspace's root.",
    ),
    notice("Not sent again, since the session has them unchanged", unchanged),
    ...Object.entries(SKIP_REASONS).map(([why, { label, remedy }]) =>
      notice(
        `${why === "secret" ? "Withheld" : "Skipped"} (${label})`,
        skipped.filter(({ reason }) => reason === why).map(({ path }) => path),
        remedy,
      ),
    ),
    notice(
      `Redacted ${count(redacted.length, "secret")}`,
      redacted.map(({ path, line, kind }) => `${path}:${line} (${kind})`),
    ),
    notice(
      "Not scanned for secrets, which only text can be",
      attached.filter(({ media }) => media).map(({ path }) => path),
    ),
    notice(
      "Any images and very long outputs are left out of notebooks",
      attached.filter(({ abridged }) => abridged).map(({ path }) => path),
    ),
    notice(
      "Converted to UTF-8",
      recoded.map(({ path, encoding }) => `${path} (${encoding})`),
    ),
    notice(
      "Not all of the text could be decoded",
      attached.flatMap(({ path, encoding = "", undecodableLine: line }) =>
        line ? `${path} (not valid ${encoding.toUpperCase()}, first on line ${line})` : [],
      ),
      UNDECODABLE_NOTE,
    ),
  ].flat();
}

function notice(what: string, names: readonly string[], remedy = ""): string[] {
  return names.length === 0 ? [] : [`${what}: ${listed(names)}. ${remedy}`.trim()];
}

export function totalOf(weights: readonly { bytes: number }[]): number {
  return weights.reduce((total, { bytes }) => total + bytes, 0);
}
