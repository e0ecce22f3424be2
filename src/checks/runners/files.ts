import { join } from "node:path";
import { entriesOf } from "../../workspace/walk.ts";

/** The regular files under a folder, from it and with forward slashes. No link is followed. */
export function filesUnder(root: string, enters: (folder: string) => boolean, folder = ""): string[] {
  return entriesOf(join(root, folder)).flatMap((entry) => {
    const path = folder + entry.name;
    if (entry.isFile()) return [path];
    const isOpen = entry.isDirectory() && !["node_modules", ".git"].includes(entry.name) && enters(path);
    return isOpen ? filesUnder(root, enters, `${path}/`) : [];
  });
}
