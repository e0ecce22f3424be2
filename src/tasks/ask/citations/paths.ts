import { posix } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { AGENT_ROOT } from "../../../gate/agent-paths.ts";

/** A path in a model's text. */
export interface WrittenPath {
  written: string;
  /** The files that it can mean, of those that the model was shown. */
  files: readonly string[];
}

const NAME_CHAR = /[\p{L}\p{N}\p{M}_.@+~$%…/\\-]/u;
/** Where a name can start: after a space or a sign, in italics, or in a script that has no spaces. */
const NAME_START =
  /(?<=^|[^\p{L}\p{N}\p{M}_.-]|(?:^|\s)__?|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])./gu;

const EXTENSIONS = new Set(
  `astro bash bat c cc cfg cjs clj cmake conf cpp cs css csv cts cxx dart env erl ex exs fs go gradle graphql groovy h
  hcl hpp hs htm html ini ipynb java jl js json jsonc jsx kt kts less lock log lua m md mdx mjs ml mm mts nix php pl
  properties proto ps1 py pyi r rb rs rst sass scala scss sh sol sql svelte swift tex tf toml ts tsx txt vue xml yaml yml
  zig zsh`.split(/\s+/),
);
/** With no extension, only these are taken for files: `node:20` is an image even if `bin/node` was sent. */
const BARE_FILE = /^(?:[A-Z]\w*file|README|LICENSE|CODEOWNERS|\.[a-z][\w.-]+)$/;
const PRODUCT = /^(?:node|vue|next|nuxt|react|express|nest|three|d3|chart|angular|ember)\.js$/i;
const HOST = /^(?:[\w-]+\.)+(?:com|org|net|io|dev|app|co|ai|local|internal)\/|^[\w.-]+@[\w.-]+$/i;
/** Extensions that are also countries' domains. */
const DOMAIN = /^[\w.-]+\.(?:cc|md|ml|mm|pl|py|rs|sh|tf)$/;
const PORTS = [22, 80, 443, 3000, 3306, 5432, 6379, 8000, 8080, 8443];

/** Tells which of the files that a model was shown it means, by their names alone. */
export class ShownPaths {
  readonly #byName = new Map<string, { path: string; key: string }[]>();
  /** What may stand before a path from the workspace's root. */
  readonly #roots: string[];

  constructor(paths: Iterable<string>, workspace = AGENT_ROOT) {
    for (const path of paths) {
      const file = { path, key: keyOf(path) };
      const name = posix.basename(file.key);
      if (!this.#byName.get(name)?.push(file)) this.#byName.set(name, [file]);
    }
    this.#roots = [workspace, AGENT_ROOT].map((root) => `/${posix.basename(keyOf(root))}/`);
  }

  /** The path with which `text` ends, if it ends with one. `line` is the number that follows. */
  endOf(text: string, line: number): WrittenPath | undefined {
    const written = lastWord(text);
    const name = nameOf(written);
    if (!/\p{L}/u.test(written) || !(/[./\\]/.test(written) || BARE_FILE.test(name))) return undefined;
    // A backslash is Windows's slash, or else Markdown's escape.
    for (const spelling of new Set([text, percentDecoded(text.replace(/\\(?=[_[\]()*])/g, ""))])) {
      const known = this.#known(spelling);
      if (known) return known;
    }
    return looksLikeFile(written, line) ? { written, files: [] } : undefined;
  }

  #known(text: string): WrittenPath | undefined {
    const key = keyOf(text);
    // Names are tried longest first, since one can have spaces and brackets.
    const starts = Array.from(key.matchAll(NAME_START), ({ index }) => index);
    const namesakes = starts
      .filter((start) => start > key.lastIndexOf("/"))
      .map((start) => this.#byName.get(key.slice(start)))
      .find(Boolean);
    if (!namesakes) return undefined;

    const written = lastWord(text);
    for (const start of starts) {
      const [before, tail] = [key.slice(0, start), key.slice(start)];
      if (before.endsWith("/") && !this.#isRoot(before)) continue;
      const exact = namesakes.filter((file) => file.key === tail);
      const files = exact.length > 0 ? exact : namesakes.filter((file) => file.key.endsWith(`/${tail}`));
      if (files.length > 0) return { written, files: files.map(({ path }) => path) };
    }
    // Models shorten a long path by leaving folders out.
    const folders = keyOf(written)
      .split("/")
      .slice(0, -1)
      .filter((folder) => !/^[.…]*$/.test(folder));
    const files = namesakes.filter((file) => isSubsequence(folders, file.key.split("/")));
    return files.length > 0 ? { written, files: files.map(({ path }) => path) } : undefined;
  }

  #isRoot(before: string): boolean {
    const word = lastWord(before);
    // `a/` and `b/` are a diff's.
    return (
      /^(?:\.?|a|b)\/$/.test(word) ||
      this.#roots.some((root) => `/${word}`.endsWith(root) || before.endsWith(root))
    );
  }
}

/** A file's own name, in the one spelling by which names are compared. */
export function nameKeyOf(text: string): string {
  return keyOf(nameOf(lastWord(text)));
}

/** Whether `whole` has all of `parts`, in their order. */
export function isSubsequence(parts: readonly string[], whole: readonly string[]): boolean {
  let matched = 0;
  for (const item of whole) if (item === parts[matched]) matched++;
  return matched === parts.length;
}

function keyOf(path: string): string {
  return path.replaceAll("\\", "/").normalize().toLowerCase();
}

function nameOf(path: string): string {
  return path.split(/[/\\]/).at(-1) ?? "";
}

/** Brackets belong to it where they close within it, as in `app/[id]/page.tsx`. */
function lastWord(text: string): string {
  let [start, depth] = [text.length, 0];
  for (let at = text.length - 1; at >= 0; at--) {
    const char = text.charAt(at);
    if (")]".includes(char)) depth++;
    else if ("([".includes(char) ? --depth < 0 : !NAME_CHAR.test(char)) break;
    if (depth === 0) start = at;
  }
  const drive = /(?<![a-z])[a-z]:$/i.exec(text.slice(Math.max(0, start - 3), start))?.[0] ?? "";
  const word = text.slice(start);
  return /^[/\\]/.test(word) ? drive + word : word.replace(/^@/, "");
}

function looksLikeFile(path: string, line: number): boolean {
  if (HOST.test(path) || PRODUCT.test(path) || (DOMAIN.test(path) && PORTS.includes(line))) return false;
  const name = nameOf(path);
  const extension = posix.extname(name).slice(1);
  return (
    EXTENSIONS.has(extension) || BARE_FILE.test(name) || (name !== path && /^[a-z]{1,10}$/.test(extension))
  );
}
