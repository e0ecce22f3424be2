import { type FileChange, type FileVersion, versionOf } from "../core/change.ts";
import { pacer } from "../core/pace.ts";
import { decodeText, type EncodingOf, encodeText, UNDECODABLE_NOTE, undecodable } from "../core/text.ts";
import { type Diff, diffOf } from "../executor/diff.ts";
import type { SecretRules } from "../workspace/secrets.ts";

/** Diffs each file once, and rests between files so that a large change starves no heartbeat. */
export class Diffs {
  readonly #known = new WeakMap<FileChange, Diff>();
  readonly #pace = pacer();
  readonly #encodingOf: EncodingOf;

  constructor(encodingOf: EncodingOf) {
    this.#encodingOf = encodingOf;
  }

  async of(change: FileChange): Promise<Diff> {
    if (this.#pace.isDue()) await this.#pace.rest();
    const diff = this.#known.get(change) ?? diffOf(change, this.#encodingOf(change.path));
    this.#known.set(change, diff);
    return diff;
  }

  /** A change's diff, fit for a model to read. Whole files are redacted first, since a hunk may hold part of a key. */
  async shown(files: readonly FileChange[], secrets: SecretRules): Promise<string> {
    let text = "";
    for (const change of files) {
      const encoding = this.#encodingOf(change.path);
      const shown = secrets.withholds(change.path)
        ? ""
        : (await this.of(await redacted(change, secrets, encoding))).text;
      if (shown) text += warningOf(change, encoding);
      text += shown || `# ${JSON.stringify(change.path)}: what changed is secret, and is not shown\n`;
    }
    return text;
  }
}

function warningOf({ path, before, after }: FileChange, encoding: string | undefined): string {
  const bytes = (after ?? before)?.bytes;
  const decoded = bytes && decodeText(bytes, encoding);
  const fault = decoded && undecodable(JSON.stringify(path), decoded);
  return fault ? `# ${fault} ${UNDECODABLE_NOTE}\n` : "";
}

/** The very same change if it holds no secret, so that its diff is not made again. */
async function redacted(
  change: FileChange,
  secrets: SecretRules,
  encoding: string | undefined,
): Promise<FileChange> {
  const redact = async (version: FileVersion | null) => {
    const decoded = version && decodeText(version.bytes, encoding);
    if (!decoded) return version;
    const { text, found } = await secrets.redact(decoded.text, change.path);
    if (found.length === 0) return version;
    return versionOf(version.kind, encodeText(text, decoded) ?? Buffer.from(text), version.mode);
  };
  const [before, after] = [await redact(change.before), await redact(change.after)];
  return before === change.before && after === change.after ? change : { path: change.path, before, after };
}
