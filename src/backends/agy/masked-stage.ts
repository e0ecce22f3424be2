import { createHmac, randomBytes } from "node:crypto";
import { chmod, lstat, readdir, readFile, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { some } from "../../core/wording.ts";
import { findSecrets } from "../../workspace/find-secrets.ts";
import { countRedactions, mask, unmask } from "../../workspace/secrets.ts";
import { linkableKindOf } from "../../workspace/stage/dependency-names.ts";
import { isSameStamp, type Stamp } from "../../workspace/stage/stamp.ts";

const MAX_SCANNED_BYTES = 16 * MIB;
// A marker has to mean the same in each attempt of a task, and must not let a guess at its secret be tested.
const SALT = randomBytes(16);

/**
 * agy reads the stage by itself, so while it works, the secrets there are markers. Each has a tag of its own, and
 * so is turned back wherever agy has put it. `isAllowed` tells the files that may be sent as they are.
 */
export async function withSecretsMasked<T>(
  stage: string,
  isAllowed: (path: string) => boolean,
  work: () => Promise<T>,
): Promise<T> {
  const secrets = new Map<string, string>();
  const tagged = (kind: string, secret: string) => {
    const tag = `${kind}-${createHmac("sha256", SALT).update(secret).digest("hex").slice(0, 12)}`;
    secrets.set(tag, secret);
    return tag;
  };
  const plain = new Map<string, Stamp>();
  const ownMarkers = new Map<string, number>();

  async function hide(file: StagedFile) {
    const found = isAllowed(file.path) ? [] : await findSecrets(file.text, file.path);
    ownMarkers.set(file.path, countRedactions(file.text));
    if (found.length > 0) await file.write(mask(file.text, found, tagged).text);
    else plain.set(file.path, file.stamp);
  }

  const spoiled: string[] = [];
  async function show(file: StagedFile) {
    const text = unmask(file.text, (tag) => secrets.get(tag));
    if (text !== file.text) await file.write(text);
    if (countRedactions(text) > (ownMarkers.get(file.path) ?? 0)) spoiled.push(file.path);
  }

  let result: T;
  try {
    for await (const file of textFiles(stage)) await hide(file);
    result = await work();
  } finally {
    for await (const file of textFiles(stage, plain)) await show(file);
  }
  if (spoiled.length === 0) return result;
  const reason = `agy wrote a redaction marker into ${some(spoiled)}, and which secret it stands for is not known.`;
  throw new GravlockError(
    "redacted_content",
    reason,
    "Run the task again, or list the file in allowSecrets.",
  );
}

interface StagedFile {
  path: string;
  text: string;
  stamp: Stamp;
  write(text: string): Promise<void>;
}

/** The project's own text files, but for those that still have their `known` stamp. Links and installed packages are passed over. */
async function* textFiles(
  stage: string,
  known?: Map<string, Stamp>,
  folder = "",
): AsyncGenerator<StagedFile> {
  for (const name of await readdir(join(stage, folder))) {
    const path = folder + name;
    const stats = await lstat(join(stage, path));
    if (stats.isDirectory() && !linkableKindOf(join(stage, path))) yield* textFiles(stage, known, `${path}/`);
    if (!stats.isFile() || stats.size > MAX_SCANNED_BYTES || isSameStamp(stats, known?.get(path))) continue;
    const file = await openText(join(stage, path), stats);
    if (file) yield { ...file, path, stamp: stats };
  }
}

async function openText(file: string, { mode, mtimeMs }: Stamp) {
  const bytes = await readFile(file);
  const decoded = decodeText(bytes);
  if (!decoded) return undefined;
  // Taken one byte to a character, a file in any other encoding is written back exactly.
  const isRaw = decoded.undecodableLine !== undefined;
  return {
    text: isRaw ? bytes.toString("latin1") : decoded.text,
    async write(text: string) {
      await chmod(file, mode | 0o200);
      await writeFile(file, (!isRaw && encodeText(text, decoded)) || Buffer.from(text, "latin1"));
      await chmod(file, mode);
      await utimes(file, mtimeMs / 1000, mtimeMs / 1000);
    },
  };
}
