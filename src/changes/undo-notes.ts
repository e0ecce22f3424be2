import { join } from "node:path";
import { z } from "zod";
import { type FileChange, type FileVersion, isSameVersion, versionOf } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import { some } from "../core/wording.ts";
import { tempBeside } from "../executor/commit-edit.ts";
import { readVersion } from "../executor/read-version.ts";
import type { Content, Ledger } from "../ledger/ledger.ts";
import { removeFile } from "../workspace/remove-file.ts";
import { statsAt } from "../workspace/stats.ts";
import type { NetChange } from "./net-change.ts";

// A live run's change is stored when the run ends. These notes go on record before each write, so that a run
// which dies first can still be undone.

const notesSchema = z.array(
  z.object({
    path: z.string(),
    /** Only in a file's first note. */
    original: z.object({ kind: z.enum(["file", "symlink"]), mode: z.number(), base64: z.string() }).nullish(),
    after: z.string().nullable(),
  }),
);

export function undoNote(changes: readonly FileChange[], earlier: NetChange): Content {
  const notes: z.infer<typeof notesSchema> = changes.map((change) => {
    const { path, before, after } = change;
    const original = before && {
      kind: before.kind,
      mode: before.mode,
      base64: Buffer.from(before.bytes).toString("base64"),
    };
    return { path, original: earlier.continues(change) ? undefined : original, after: after?.digest ?? null };
  });
  return { undo: JSON.stringify(notes) };
}

/** What a live run had changed when it died, from its notes and the files as they are now. Removes its half-written file. */
export async function changeFromNotes(ledger: Ledger, run: string, workspace: string): Promise<FileChange[]> {
  const noted = new Map<string, { before: FileVersion | null; written: (string | null)[] }>();
  for (const event of await ledger.events.of(run)) {
    if (event.content.undo === undefined) continue;
    const text = await ledger.events.content(event, "undo");
    if (text === undefined) throw notesGone(run);
    for (const { path, original, after } of notesSchema.parse(JSON.parse(text))) {
      const before =
        original && versionOf(original.kind, Buffer.from(original.base64, "base64"), original.mode);
      if (before !== undefined) noted.set(path, { before, written: [] });
      noted.get(path)?.written.push(after);
    }
  }
  for (const path of noted.keys()) {
    const temp = tempBeside(join(workspace, path), run);
    if (statsAt(temp)) removeFile(temp);
  }
  const files = [...noted]
    .map(([path, { before }]) => ({ path, before, after: readVersion(join(workspace, path)) }))
    .filter(({ before, after }) => !isSameVersion(before, after));
  const foreign = files.filter(
    ({ path, after }) => !noted.get(path)?.written.includes(after?.digest ?? null),
  );
  if (foreign.length === 0) return files;
  const reason = `These files have changed since run ${run} wrote them: ${some(foreign.map(({ path }) => path))}.`;
  throw new GravlockError(
    "conflict",
    reason,
    "Nothing was touched. Set your own edits aside, and try again.",
  );
}

export function notesGone(run: string): GravlockError {
  const reason = `Run ${run} died while it edited the workspace, and its notes were pruned or are on another machine.`;
  return new GravlockError(
    "not_applicable",
    reason,
    `\`gravlock runs ${run}\` names the files, to put back by hand.`,
  );
}
