import { existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "../../core/digest.ts";
import { GravlockError } from "../../core/errors.ts";
import { removeFile } from "../../workspace/remove-file.ts";
import { syncFolders, writeDurably } from "./disk.ts";
import { type Folders, foldersSchema, type Journal } from "./journal.ts";

/** A change lists only files, so the folders that its undo has to keep or bring back are noted beside the journals. */
export function rememberFolders({ folder, landing: { note, remembered } }: Journal): Promise<void> {
  return noteFolders(folder, note.run, note.direction === "undo" ? [] : remembered);
}

export async function noteFolders(folder: string, run: string, folders: Folders): Promise<void> {
  const file = fileOf(folder, run);
  if (folders.length === 0) return removeFile(file);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  removeFile(`${file}.new`);
  await writeDurably(`${file}.new`, JSON.stringify(folders), 0o600);
  renameSync(`${file}.new`, file);
  await syncFolders([dirname(file), folder]);
}

export function recallFolders(journals: string, run: string): Folders {
  const file = fileOf(journals, run);
  try {
    return existsSync(file) ? foldersSchema.parse(JSON.parse(readFileSync(file, "utf8"))) : [];
  } catch (cause) {
    const reason = `${file}, which lists the folders to bring back, cannot be read.`;
    throw new GravlockError("io_error", reason, "Delete it to undo the files alone.", { cause });
  }
}

function fileOf(journals: string, run: string): string {
  return join(journals, "folders", sha256(run));
}
