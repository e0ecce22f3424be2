import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";

/** The regular files under a folder, from it and with forward slashes. No link is followed. */
export function filesUnder(root: string, enters: (folder: string) => boolean, folder = ""): string[] {
  return entriesOf(join(root, folder)).flatMap((entry) => {
    const path = folder + entry.name;
    if (entry.isFile()) return [path];
    const isOpen = entry.isDirectory() && !["node_modules", ".git"].includes(entry.name) && enters(path);
    return isOpen ? filesUnder(root, enters, `${path}/`) : [];
  });
}

// Tests of permissions leave folders that cannot be listed.
function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
