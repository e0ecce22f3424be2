import type { HeldFile } from "../core/message.ts";
import type { Context } from "./gather.ts";
import type { AttachedFile } from "./manifest.ts";

/** A context less the files that a conversation has unchanged, in the form in which they would be sent. */
export function withoutHeld(context: Context, held: readonly HeldFile[]): Context {
  if (held.length === 0) return context;
  const { blocks, media, manifest } = context;
  const known = new Map(held.map((file) => [file.path, file]));
  const same = manifest.attached.filter((file) => covers(known.get(file.path), file, formOf(context)));
  const paths = new Set(same.map(({ path }) => path));
  const isNew = ({ path }: { path: string }) => !paths.has(path);
  return {
    ...context,
    blocks: blocks.filter(({ kind, name }) => kind === "pasted" || !paths.has(name)),
    media: media.filter(isNew),
    manifest: {
      ...manifest,
      attached: manifest.attached.filter(isNew),
      redacted: manifest.redacted.filter(isNew),
      unchanged: [...paths],
    },
  };
}

/** What a conversation has once these files are sent too. A file's latest version replaces the others. */
export function heldAfter(
  held: readonly HeldFile[],
  sent: readonly AttachedFile[],
  as: HeldFile["as"],
): HeldFile[] {
  const known = new Map(held.map((file) => [file.path, file]));
  for (const { path, digest, lines } of sent) {
    const earlier = known.get(path);
    const kept = earlier?.digest === digest && earlier?.as === as ? earlier.lines : [];
    if (digest) known.set(path, { path, digest, as, ...(lines && kept && { lines: [...kept, ...lines] }) });
  }
  return [...known.values()];
}

export function formOf({ forEdits }: Context): HeldFile["as"] {
  return forEdits ? "plain" : "numbered";
}

function covers(held: HeldFile | undefined, { digest, lines }: AttachedFile, as: HeldFile["as"]): boolean {
  if (!held || held.digest !== digest || held.as !== as) return false;
  const ranges = held.lines;
  if (!ranges) return true;
  return (
    lines?.every(({ start, end }) => ranges.some((had) => had.start <= start && end <= had.end)) ?? false
  );
}
