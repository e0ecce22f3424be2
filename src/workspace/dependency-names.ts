import { existsSync } from "node:fs";
import { basename, join } from "node:path";

const DEPENDENCY_NAMES = new Set([
  ...["node_modules", "bower_components", "jspm_packages", ".yarn", ".pnp.cjs", ".pnp.js", ".pnp.loader.mjs"],
  ...[".pnp.data.json", ".venv", "venv", "__pypackages__", "vendor", ".bundle", "Pods", "deps"],
]);

/** Whether an ignored path holds installed code, which a check needs and cannot make again offline. */
export function isDependencyPath(relative: string): boolean {
  return relative.split("/").some((name) => DEPENDENCY_NAMES.has(name));
}

/** The kinds of folder whose layout is known well enough to link their packages one by one. */
export function linkableKindOf(folder: string): "node" | "python" | undefined {
  if (basename(folder) === "node_modules") return "node";
  return ["pyvenv.cfg", "conda-meta"].some((name) => existsSync(join(folder, name))) ? "python" : undefined;
}
