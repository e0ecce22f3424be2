import { type FileChange, type FileVersion, versionOf } from "../core/change.ts";
import { decodeText, encodeText, UNDECODABLE_NOTE, undecodable } from "../core/text.ts";
import type { SecretRules } from "../workspace/secrets.ts";
import { Diffs } from "./diffs.ts";

/** A change's diff, fit for a model to read. Whole files are redacted first, since a hunk may hold part of a key. */
export async function shownDiff(
  files: readonly FileChange[],
  secrets: SecretRules,
  diffs = new Diffs(),
): Promise<string> {
  let text = "";
  for (const change of files) {
    const encoding = diffs.encodingOf(change.path);
    const shown = secrets.withholds(change.path)
      ? ""
      : (await diffs.of(await redactedChange(change, secrets, encoding))).text;
    if (shown) text += warningOf(change, encoding);
    text += shown || `# ${JSON.stringify(change.path)}: what changed is secret, and is not shown\n`;
  }
  return text;
}

function warningOf({ path, before, after }: FileChange, encoding: string | undefined): string {
  const bytes = (after ?? before)?.bytes;
  const decoded = bytes && decodeText(bytes, encoding);
  const fault = decoded && undecodable(JSON.stringify(path), decoded);
  return fault ? `# ${fault} ${UNDECODABLE_NOTE}\n` : "";
}

async function redactedChange(
  change: FileChange,
  secrets: SecretRules,
  encoding: string | undefined,
): Promise<FileChange> {
  const { path } = change;
  const before = await redacted(change.before, path, secrets, encoding);
  const after = await redacted(change.after, path, secrets, encoding);
  return before === change.before && after === change.after ? change : { path, before, after };
}

async function redacted(
  version: FileVersion | null,
  path: string,
  secrets: SecretRules,
  encoding: string | undefined,
): Promise<FileVersion | null> {
  const decoded = version && decodeText(version.bytes, encoding);
  if (!decoded) return version;
  const { text, found } = await secrets.redact(decoded.text, path);
  if (found.length === 0) return version;
  return versionOf(version.kind, encodeText(text, decoded) ?? Buffer.from(text), version.mode);
}
