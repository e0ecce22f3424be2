import { dirname, relative, sep } from "node:path";

/** The way from a folder to a path, with forward slashes. It is empty for the folder itself. */
export function relativePath(folder: string, absolute: string): string {
  return relative(folder, absolute).replaceAll(sep, "/");
}

/** The folders that lead to a relative path with forward slashes, outermost first: "a/b/c" gives "a", "a/b". */
export function foldersTo(path: string): string[] {
  const folders: string[] = [];
  for (let end = path.indexOf("/"); end !== -1; end = path.indexOf("/", end + 1)) {
    folders.push(path.slice(0, end));
  }
  return folders;
}

/** Whether a path is only names between forward slashes, so that joining it to a folder cannot leave that. */
export function isPlainPath(path: string, platform: NodeJS.Platform): boolean {
  // Windows has a second separator, drives and streams, and drops a final dot or space.
  const odd = platform === "win32" ? /^$|[\0\\:]|[. ]$/ : /^\.{0,2}$|\0/;
  return !path.split("/").some((name) => odd.test(name));
}

/** The folders above an absolute path, nearest first. */
export function parentsOf(absolute: string): string[] {
  const parent = dirname(absolute);
  return parent === absolute ? [] : [parent, ...parentsOf(parent)];
}
