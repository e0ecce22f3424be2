// HFS+ skips these when it compares names.
const INVISIBLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

// Nearly every path, and one that each file system takes as it is, but for its case.
const ORDINARY = /^(?!.*\.(\/|$))[\w./-]*$/;

// Windows also opens a name by its 8.3 form, whose stem is the first six letters after any dot.
const SHORT_NAME = /^([^.~]{1,6})~\d+(\.[^.]{1,3})?$/;
const LONG_NAMES = [
  ...[".git", ".github", ".vscode", ".gravlock.json", ".gravlockignore", ".mcp.json"],
  ...[".agent", ".agents", ".gemini", ".claude", ".codex", ".cursor"],
  ...[".env", ".envrc", ".ssh", ".gnupg", ".aws", ".npmrc", ".netrc", ".pypirc"],
];

/** The names that a path may stand for, on Linux and on macOS or Windows. All are `folded`. */
export function spellingsOf(path: string): string[] {
  if (ORDINARY.test(path)) return [path.toLowerCase()];
  const plain = folded(path);
  return [...new Set([plain, plain.split(/[\\/]/).map(asWindowsOpensIt).join("/")])];
}

/** One form for all that differ only by case or by how Unicode spells them. */
export function folded(name: string): string {
  return name.replace(INVISIBLE, "").normalize("NFKC").toUpperCase().toLowerCase();
}

/** Whether a path is absolute on any platform, or starts from a home folder. */
export function isRooted(path: string): boolean {
  return /^([\\/]|[a-z]:[\\/]|~([\\/]|$))/i.test(path);
}

function asWindowsOpensIt(name: string): string {
  const [withoutStream = ""] = name.split(":");
  const trimmed = withoutStream.replace(/(?<=[^. ])[. ]+$/, "");
  const [, stem, extension = ""] = SHORT_NAME.exec(trimmed) ?? [];
  if (stem === undefined) return trimmed;
  const long = LONG_NAMES.find((known) => {
    const [, first = "", last] = known.split(".");
    return first.slice(0, 6) === stem && (last ? `.${last.slice(0, 3)}` : "") === extension;
  });
  return long ?? trimmed;
}
