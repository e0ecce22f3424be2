import fs from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "../../../src/core/digest.ts";

export function file(content, mode = 0o644) {
  return { kind: "file", digest: sha256(content), mode, bytes: Buffer.from(content) };
}

export function link(target) {
  return { ...file(target, 0o777), kind: "symlink" };
}

/** Builds a tree from versions by path. A number stands for a folder with that mode. */
export function plant(root, tree) {
  for (const [path, entry] of Object.entries(tree)) {
    const at = join(root, path);
    fs.mkdirSync(typeof entry === "number" ? at : dirname(at), { recursive: true });
    if (entry.kind === "symlink") fs.symlinkSync(entry.bytes, at);
    else {
      if (entry.kind === "file") fs.writeFileSync(at, entry.bytes);
      fs.chmodSync(at, entry.mode ?? entry);
    }
  }
  return root;
}

/** Every name, byte and mode under a folder, empty folders included. */
export function snapshot(root, folder = "") {
  const found = {};
  for (const name of fs.readdirSync(join(root, folder))) {
    const [path, at] = [folder + name, join(root, folder, name)];
    const stats = fs.lstatSync(at);
    const mode = (stats.mode & 0o7777).toString(8);
    if (stats.isSymbolicLink()) found[path] = `-> ${fs.readlinkSync(at)}`;
    else if (stats.isFile()) found[path] = `${mode} ${fs.readFileSync(at, "latin1")}`;
    else Object.assign(found, { [`${path}/`]: mode }, snapshot(root, `${path}/`));
  }
  return found;
}

export function changeBetween(from, to) {
  const version = (tree, path) => (tree[path]?.kind ? tree[path] : null);
  return Object.keys({ ...from, ...to })
    .sort()
    .map((path) => ({ path, before: version(from, path), after: version(to, path) }))
    .filter(({ before, after }) => JSON.stringify(before) !== JSON.stringify(after));
}

/** Two trees with every kind of step between them. */
export const OLD = {
  ...{ edit: file("old"), mode: file("m"), same: file("s"), pointer: link("edit"), Case: file("c") },
  ...{ "gone/deep/a": file("a", 0o600), gone: 0o775, "to-folder": file("f"), "Dir/x": file("x") },
  ...{ "to-file/b": file("b"), "to-file/hollow": 0o700, empty: 0o750, "was-link": link("empty") },
};
export const NEW = {
  ...{ edit: file("new"), mode: file("m", 0o755), same: file("s"), pointer: link("same"), case: file("c") },
  ...{ "new/deep/c": file("\0\x01"), "to-folder/d": file("d"), "dir/x": file("x"), "to-file": file("f") },
  ...{ empty: 0o750, "empty/e": file("e"), "was-link/e": file("e") },
};
