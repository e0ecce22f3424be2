import { type FileChange, type FileVersion, versionOf } from "../core/change.ts";
import { decodeText } from "../core/text.ts";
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
    const shown = secrets.withholds(change.path)
      ? ""
      : (await diffs.of(await redactedChange(change, secrets))).text;
    text += shown || `# ${JSON.stringify(change.path)}: what changed is secret, and is not shown\n`;
  }
  return text;
}

async function redactedChange(change: FileChange, secrets: SecretRules): Promise<FileChange> {
  const { path } = change;
  const before = await redacted(change.before, path, secrets);
  const after = await redacted(change.after, path, secrets);
  return before === change.before && after === change.after ? change : { path, before, after };
}

async function redacted(
  version: FileVersion | null,
  path: string,
  secrets: SecretRules,
): Promise<FileVersion | null> {
  const decoded = version && decodeText(version.bytes);
  if (!decoded) return version;
  const { text, found } = await secrets.redact(decoded.text, path);
  return found.length === 0 ? version : versionOf(version.kind, Buffer.from(text), version.mode);
}
