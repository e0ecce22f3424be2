import { statSync } from "node:fs";
import type { Mention } from "./mentions.ts";

// A list, because any ending at all would take in `@pytest.fixture`, `@jane.doe` and `@example.com`.
const EXTENSIONS =
  "[cm]?[jt]sx?|jsonc?|jsonl|ya?ml|toml|ini|cfg|conf|xml|html?|s?css|less|vue|svelte|astro|mdx?|rst|txt|tex|[ct]sv|log|lock|" +
  "pyi?|ipynb|rb|go|rs|java|kts?|scala|swift|[ch]|cc|[ch]pp|cs|csproj|php|lua|dart|exs?|hs|zig|sql|proto|graphql|tf|" +
  "gradle|sh|bash|ps1|bat|diff|patch|env|pem|png|jpe?g|gif|webp|svg|pdf|docx?|xlsx?|zip";
const FILE_NAME = new RegExp(
  String.raw`\.(${EXTENSIONS})($|[:#])|(^|/)\.(env|git|\w+(rc|ignore|config)$)`,
  "i",
);
const USUAL_NAME = /^(src|lib|docs|tests|README|Makefile|Dockerfile|LICENSE)($|[/:#])/;
const ANCHORED = /^(\.\.?($|[/\\])|~[/\\]|\/|[a-z]:[/\\]|\\\\\w)/i;
const SYSTEM_FOLDER = /^\/(etc|home|Users|root|tmp|var|private|opt|usr|mnt|proc|dev|Volumes)($|\/)/;

/** Whether a mention was meant as a path, so that finding nothing there deserves a notice. */
export function isPathLike({ name, inCode }: Mention, isFolder: (name: string) => boolean): boolean {
  if (inCode) return false;
  if (FILE_NAME.test(name) || USUAL_NAME.test(name)) return true;
  if (isAlias(name, inCode)) return false;
  const [first = "", second] = name.split("/");
  if (ANCHORED.test(name) || /^\*\*?[./]/.test(name)) return true;
  if (second === undefined) return swapsOf(name).some(isFolder);
  return name.endsWith("/") || isFolder(first);
}

/** A short word with two neighbouring letters swapped, as `scr` is typed for `src`. */
function swapsOf(word: string): string[] {
  if (!/^[a-z]{3,10}$/.test(word)) return [];
  const swapped = (at: number) =>
    word.slice(0, at) + word.charAt(at + 1) + word.charAt(at) + word.slice(at + 2);
  return Array.from({ length: word.length - 1 }, (_, at) => swapped(at));
}

/** Whether it can be nothing else: it says where it starts from, or has both a folder and an extension. */
export function isSurelyPath({ name, inCode }: Mention): boolean {
  if (inCode || isAlias(name, inCode)) return false;
  return ANCHORED.test(name) || (name.includes("/") && FILE_NAME.test(name));
}

/** Bundlers spell the project's root `@/`, so `@/components/Button` is not an attempt to leave the workspace. */
export function isAlias(name: string, inCode: boolean): boolean {
  if (!name.startsWith("/") || (!inCode && SYSTEM_FOLDER.test(name))) return false;
  // On Windows, even looking at `//host/share` would contact that host.
  if (/^.[/\\]/.test(name)) return true;
  try {
    // `/lib` and `/app` are on many machines, and in many projects.
    return statSync(name).isDirectory() && !/^\/[^/]+\/./.test(name);
  } catch {
    return true;
  }
}
