import type { WrittenChange } from "../../changes/apply.ts";
import type { FileReport } from "../../changes/file-report.ts";
import { count } from "../../core/wording.ts";
import { columns } from "../../present/columns.ts";
import type { Document } from "../../present/pages.ts";
import type { Requester } from "../../runs/person.ts";
import type { CommittedChange } from "./branch.ts";

const MAX_LISTED_FILES = 100;
const SHORT_ID_CHARS = 12;

export function presentApplied(applied: WrittenChange, by: Requester): Document {
  const how = by === "caller" ? `, call undo with id="${applied.run}".` : `: gravlock undo ${applied.run}`;
  return { blocks: [presentWritten(applied)], footer: `To reverse it${how}` };
}

export function presentCommitted({ run, delivery, branch, commit, files }: CommittedChange): Document {
  const head = `Committed change ${run} (${delivery}) to the new branch ${branch}: ${count(files.length, "file")}.`;
  return {
    blocks: [`${head}\n${fileLines(files)}`],
    footer: `Your files, index and HEAD are as they were. To see it: git show ${commit.slice(0, SHORT_ID_CHARS)}`,
  };
}

export function presentWritten({
  run,
  state,
  workspace,
  delivery,
  files,
}: Omit<WrittenChange, "notices">): string {
  const what = state === "applied" ? `Applied change ${run} (${delivery}) to` : `Undid change ${run} in`;
  return `${what} ${workspace}: ${count(files.length, "file")}.\n${fileLines(files)}`.trimEnd();
}

export function fileLines(files: readonly FileReport[], most = MAX_LISTED_FILES): string {
  const rows = files
    .slice(0, most)
    .map((file) => [fateOf(file), file.path, `+${file.added} -${file.removed}`]);
  return (
    columns(rows, "  ") + (files.length > most ? `\n  and ${count(files.length - most, "more file")}` : "")
  );
}

function fateOf({ before, after }: FileReport): string {
  if (before === null) return "new";
  return after === null ? "deleted" : "edited";
}
