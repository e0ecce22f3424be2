import { dirname, join, relative } from "node:path";
import { type Confinement, type Layer, layersOf } from "./layers.ts";

const ISOLATION = [
  // bubblewrap makes a user namespace unasked for all but root, who in a container needs one just as much.
  ...["--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"],
  // Started by root, the program would otherwise keep every capability, and could undo the mounts.
  ...["--cap-drop", "ALL"],
];

export function bubblewrapArguments(confinement: Confinement, cwd: string): string[] {
  const layers = layersOf(confinement);
  // Too many programs insist on /tmp.
  const throwaway = new Set(["/tmp", ...(confinement.throwaway ?? [])]);
  const mounts = new Map<string, Layer>();
  for (const layer of new Map(layers.map((each) => [each.path, each])).values()) {
    if (throwaway.has(layer.path) || changesView(layer, mounts)) mounts.set(layer.path, layer);
  }
  const emptied = [...mounts.values()].filter((layer) => layer.access === "hidden" && layer.isFolder);
  const moved = confinement.mounts?.find(({ source }) => `${cwd}/`.startsWith(`${source}/`));
  return [
    ...ISOLATION,
    ...(confinement.network ? [] : ["--unshare-net"]),
    // The root starts out empty.
    ...(mounts.get("/")?.access === "hidden" ? [] : ["--ro-bind", "/", "/"]),
    ...["--dev", "/dev", "--proc", "/proc"],
    ...[...mounts.values()].flatMap((layer) => (layer.path === "/" ? [] : mount(layer))),
    ...lostLinks(layers, mounts),
    // A write to an emptied folder should fail, not vanish.
    ...emptied.flatMap(({ path }) => (throwaway.has(path) ? [] : ["--remount-ro", path])),
    ...["--chdir", moved ? join(moved.at, relative(moved.source, cwd)) : cwd],
  ];
}

function changesView(layer: Layer, mounts: ReadonlyMap<string, Layer>): boolean {
  const around = nearest(layer.path, mounts);
  if (layer.access === "hidden")
    return around?.access !== "hidden" || (layer.isFolder && around.path === "/tmp");
  const isMoved = layer.source !== layer.path || around?.source !== around?.path;
  return isMoved || layer.access !== (around?.access ?? "readable");
}

function mount({ access, source, path, isFolder }: Layer): string[] {
  if (access === "hidden") return isFolder ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
  return [access === "writable" ? "--bind" : "--ro-bind", source, path];
}

/**
 * A path may be listed through a symlink that lies in a hidden folder, as /bin and fnm's PATH entries are. One that
 * is mounted elsewhere gets a link too, so that both its names work.
 */
function lostLinks(layers: Layer[], mounts: ReadonlyMap<string, Layer>): string[] {
  const linked = layers.filter((layer) => layer.access !== "hidden" && layer.alias !== layer.path);
  const standing = new Map(mounts);
  return linked
    .sort((a, b) => a.alias.length - b.alias.length)
    .flatMap((layer) => {
      const holdsMount = [...mounts.keys()].some((path) => path.startsWith(`${layer.alias}/`));
      if (holdsMount || nearest(layer.alias, standing)?.access !== "hidden") return [];
      standing.set(layer.alias, layer);
      return ["--symlink", layer.path, layer.alias];
    });
}

function nearest(path: string, mounts: ReadonlyMap<string, Layer>): Layer | undefined {
  return mounts.get(path) ?? (path === dirname(path) ? undefined : nearest(dirname(path), mounts));
}
