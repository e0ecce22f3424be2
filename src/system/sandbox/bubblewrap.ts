import { dirname } from "node:path";
import { type Confinement, type Layer, layersOf } from "./layers.ts";

const ISOLATION = [
  ...["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"],
  // Started by root, the program would otherwise keep every capability, and could undo the mounts.
  ...["--cap-drop", "ALL"],
  ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
];

export function bubblewrapArguments(confinement: Confinement, cwd: string): string[] {
  const layers = layersOf(confinement);
  const mounts = new Map<string, Layer>();
  for (const layer of new Map(layers.map((each) => [each.path, each])).values()) {
    if (changesAccess(layer, mounts)) mounts.set(layer.path, layer);
  }
  const emptied = [...mounts.values()].filter((layer) => layer.access === "hidden" && layer.isFolder);
  return [
    ...ISOLATION,
    ...(confinement.network ? [] : ["--unshare-net"]),
    ...[...mounts.values()].flatMap(mount),
    ...lostLinks(layers, mounts),
    // A write to an emptied folder should fail, not vanish. Too many programs insist on /tmp, though.
    ...emptied.flatMap(({ path }) => (path === "/tmp" ? [] : ["--remount-ro", path])),
    ...["--chdir", cwd],
  ];
}

function changesAccess(layer: Layer, mounts: ReadonlyMap<string, Layer>): boolean {
  const around = nearest(layer.path, mounts);
  if (layer.access === "hidden" && layer.isFolder && around?.path === "/tmp") return true;
  return layer.access !== (around?.access ?? "readable");
}

function mount({ access, path, isFolder }: Layer): string[] {
  if (access === "hidden") return isFolder ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
  return [access === "writable" ? "--bind" : "--ro-bind", path, path];
}

/** A path may be listed through a symlink that lies in a hidden folder, as fnm's and Nix's PATH entries are. */
function lostLinks(layers: Layer[], mounts: ReadonlyMap<string, Layer>): string[] {
  const linked = layers.filter((layer) => layer.access !== "hidden" && layer.alias !== layer.path);
  const standing = new Map(mounts);
  return linked
    .sort((a, b) => a.alias.length - b.alias.length)
    .flatMap((layer) => {
      if (nearest(layer.alias, standing)?.access !== "hidden") return [];
      standing.set(layer.alias, layer);
      return ["--symlink", layer.path, layer.alias];
    });
}

function nearest(path: string, mounts: ReadonlyMap<string, Layer>): Layer | undefined {
  return mounts.get(path) ?? (path === dirname(path) ? undefined : nearest(dirname(path), mounts));
}
