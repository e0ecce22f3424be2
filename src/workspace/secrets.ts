import { countBreaks } from "../core/lines.ts";
import { findSecrets, type Secret } from "./find-secrets.ts";
import { allowedSecrets, isSecretFile } from "./secret-files.ts";

export interface Redacted {
  /** With the same lines and line endings, so that line numbers stay true. */
  text: string;
  /** Where each secret starts. */
  found: { line: number; kind: string }[];
}

export interface SecretRules {
  /** Whether a file must not be sent at all. */
  withholds(relative: string): boolean;
  /** Give it a whole file and cut afterwards: a part of a key cannot be told from other text. */
  redact(text: string, relative?: string): Promise<Redacted>;
}

const MARKER = /\[gravlock-redacted:([a-z0-9-]+)\]/g;

/** `allow` holds globs of files that are sent as they are. `prefixes` are those of `projectsAround`. */
export function secretRules(allow: readonly string[], prefixes: readonly string[] = [""]): SecretRules {
  const isAllowed = allowedSecrets(allow, prefixes);
  return {
    withholds: (relative) =>
      prefixes.some((prefix) => isSecretFile(prefix + relative)) && !isAllowed(relative),
    redact: async (text, relative) =>
      mask(text, relative !== undefined && isAllowed(relative) ? [] : await findSecrets(text, relative)),
  };
}

/** How many of our markers a text holds. Writing one back to a file would destroy the secret behind it. */
export function countRedactions(text: string): number {
  return text.match(MARKER)?.length ?? 0;
}

export function markerOf(kind: string): string {
  return `[gravlock-redacted:${kind}]`;
}

/** The text with each marker replaced by what `secretOf` knows of its label. */
export function unmask(text: string, secretOf: (label: string) => string | undefined): string {
  return text.replace(MARKER, (marker, label) => secretOf(label) ?? marker);
}

export function mask(
  text: string,
  secrets: readonly Secret[],
  labelOf = (kind: string, _secret: string) => kind,
): Redacted {
  const found: Redacted["found"] = [];
  let masked = "";
  let done = 0;
  let line = 1;
  for (const { start, end, kind } of secrets) {
    const [before, secret] = [text.slice(done, start), text.slice(start, end)];
    line += countBreaks(before);
    found.push({ line, kind });
    line += countBreaks(secret);
    // Every line gets a marker, so that any cut of the text shows that something is missing.
    masked += before + secret.replace(/\S[^\r\n]*/g, (part) => markerOf(labelOf(kind, part)));
    done = end;
  }
  return { text: masked + text.slice(done), found };
}
