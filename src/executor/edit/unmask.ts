import type { EditAction, Replacement } from "../../core/actions.ts";
import type { FileVersion } from "../../core/change.ts";
import { decodeText } from "../../core/text.ts";
import { countRedactions, type SecretRules } from "../../workspace/secrets.ts";
import { flatten } from "../lines.ts";

/** A line as the model saw it, and as it is. */
type Pair = [shown: string, real: string];

/**
 * The edit with its markers turned back into the secrets that they stand for, on the lines that it keeps as they were.
 * Any other marker stays, and `planEdit` refuses it: which secret was meant, or where it may go, would be a guess.
 */
export async function unmasked(
  action: EditAction,
  { path, before, encoding }: { path: string; before: FileVersion | null; encoding: string | undefined },
  secrets: SecretRules,
): Promise<EditAction> {
  if (action.kind === "delete" || countRedactions(JSON.stringify(action)) === 0) return action;
  const real = flatten((before && decodeText(before.bytes, encoding)?.text) ?? "");
  const lines = paired((await secrets.redact(real, path)).text, real);
  if (action.kind === "write") {
    return action.ifExists === "overwrite" ? { ...action, content: restored(action.content, lines) } : action;
  }
  if (action.kind === "replace") return { ...action, ...realEdit(action, lines) };
  return { ...action, edits: action.edits.map((edit) => realEdit(edit, lines)) };
}

function realEdit(edit: Replacement, lines: readonly Pair[]): Replacement {
  const seen = flatten(edit.expected);
  const window = lines.slice((edit.startLine ?? 1) - 1, edit.endLine);
  const expected = countRedactions(seen) > 0 ? (behind(seen, window) ?? behind(seen, lines)) : undefined;
  if (expected === undefined) return edit;
  return { ...edit, expected, replacement: restored(edit.replacement, paired(seen, expected)) };
}

/** The real text where these lines show `seen`, if they show it once. */
function behind(seen: string, lines: readonly Pair[]): string | undefined {
  const shown = lines.map(([line]) => line).join("\n");
  const [above = "", below, more] = shown.split(seen, 3);
  if (below === undefined || more !== undefined) return undefined;
  const first = above.split("\n").length - 1;
  const real = lines
    .slice(first, first + seen.split("\n").length)
    .map(([, line]) => line)
    .join("\n");
  const [head, tail = ""] = [above.slice(above.lastIndexOf("\n") + 1), below.split("\n", 1)[0]];
  return real.startsWith(head) && real.endsWith(tail)
    ? real.slice(head.length, real.length - tail.length)
    : undefined;
}

/** A line may move or change its indentation. One that looks the same for two secrets is left alone. */
function restored(text: string, lines: readonly Pair[]): string {
  const reals = new Map<string, string>();
  for (const [shown, real] of lines) {
    const [key, value] = [shown.trim(), real.trim()];
    if (key !== value) reals.set(key, (reals.get(key) ?? value) === value ? value : key);
  }
  return text.replace(/\S(?:[^\r\n]*\S)?/g, (line) => reals.get(line) ?? line);
}

/** Redaction keeps the lines, so they pair off. */
function paired(shown: string, real: string): Pair[] {
  const realLines = real.split("\n");
  return shown.split("\n").map((line, at) => [line, realLines[at] ?? line]);
}
