import {
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { randomId } from "../../core/digest.ts";
import { GravlockError } from "../../core/errors.ts";
import { decodeText, encodeText, undecodable } from "../../core/text.ts";
import { realPathOf } from "../../workspace/confine.ts";
import { removeFile } from "../../workspace/remove-file.ts";

const OWNER_ONLY = 0o600;

/** Changes a text file all at once, in its own encoding. A link stays a link. */
export function rewrite(file: string, change: (text: string) => string, { isSecret = false } = {}): void {
  const path = realPathOf(file);
  const stats = statSync(path, { throwIfNoEntry: false });
  const before = decodeText(stats ? readFileSync(path) : Buffer.alloc(0));
  const fault = before && undecodable(file, before);
  const bytes = before && !fault && encodeText(change(before.text), before);
  if (!bytes) {
    const reason = fault ?? `${file} is not UTF-8, or UTF-16 with a BOM.`;
    throw new GravlockError("not_text", reason, "Save it as UTF-8 and try again.");
  }
  mkdirSync(dirname(path), { recursive: true });
  const draft = `${path}.${randomId()}.tmp`;
  try {
    writeFileSync(draft, bytes, { mode: OWNER_ONLY, flag: "wx", flush: true });
    if (stats && !isSecret) chmodSync(draft, stats.mode);
    renameSync(draft, path);
  } finally {
    removeFile(draft);
  }
}

/** Keeps a copy of the file as it was before gravlock first touched it, and gives the copy's path. */
export function backUp(file: string): string | undefined {
  if (!existsSync(file)) return undefined;
  const backup = `${file}.before-gravlock`;
  if (!existsSync(backup)) copyFileSync(file, backup, constants.COPYFILE_EXCL);
  return backup;
}
