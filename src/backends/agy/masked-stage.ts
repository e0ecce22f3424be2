import { createHmac, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, lstat, readdir, readFile, utimes, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { decodeText, type EncodingOf, encodeText } from "../../core/text.ts";
import { some } from "../../core/wording.ts";
import { findSecrets } from "../../workspace/find-secrets.ts";
import { countRedactions, mask, unmask } from "../../workspace/secrets.ts";
import { isSameStamp, type Stamp } from "../../workspace/stage/stamp.ts";

const MAX_SCANNED_BYTES = 16 * MIB;
// A marker has to mean the same in each attempt of a task, and must not let a guess at its secret be tested.
const SALT = randomBytes(16);

interface MaskRules {
  /** Whether a file may be sent as it is. */
  isAllowed(path: string): boolean;
  encodingOf: EncodingOf;
}

/**
 * agy reads the stage by itself, so while it works, the secrets there are markers. Each has a tag of its own, and
 * so is turned back wherever agy has put it.
 */
export async function withSecretsMasked<T>(
  stage: string,
  { isAllowed, encodingOf }: MaskRules,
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
    for await (const file of textFiles(stage, encodingOf)) await hide(file);
    result = await work();
  } finally {
    for await (const file of textFiles(stage, encodingOf, plain)) await show(file);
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
  encodingOf: EncodingOf,
  known?: Map<string, Stamp>,
  folder = "",
): AsyncGenerator<StagedFile> {
  for (const name of await readdir(join(stage, folder))) {
    const path = folder + name;
    const stats = await lstat(join(stage, path));
    if (stats.isDirectory() && !isPackages(join(stage, path)))
      yield* textFiles(stage, encodingOf, known, `${path}/`);
    if (!stats.isFile() || stats.size > MAX_SCANNED_BYTES || isSameStamp(stats, known?.get(path))) continue;
    const file = await openText(join(stage, path), stats, encodingOf(path));
    if (file) yield { ...file, path, stamp: stats };
  }
}

/** Not all of a virtual environment, since people keep keys in its `activate` script. conda's is far too large. */
function isPackages(folder: string): boolean {
  return (
    ["node_modules", "site-packages"].includes(basename(folder)) || existsSync(join(folder, "conda-meta"))
  );
}

async function openText(file: string, { mode, mtimeMs }: Stamp, named: string | undefined) {
  const bytes = await readFile(file);
  // agy writes UTF-8, whatever the file was. So the named encoding is for what would be binary: UTF-16 with no BOM.
  const decoded = decodeText(bytes) ?? decodeText(bytes, named);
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
