import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { isInside, realPathOf } from "../confine.ts";
import type { StageLayout } from "./layout.ts";
import { movePaths } from "./links.ts";

// Python runs this once it has read its .pth files, in whichever environment a command picks. Editable installs
// either add to sys.path, or load a finder with a table: setuptools' own, or that of the `editables` package.
const siteCustomize = (paths: string) => `import os, sys

def _redirect(workspace, stage):
    def moved(path):
        real = os.path.realpath(path) if os.path.isabs(path) else path
        inside = os.path.normcase(real + os.sep).startswith(os.path.normcase(workspace + os.sep))
        ours = (real + os.sep).startswith(os.path.dirname(stage) + os.sep)
        return stage + real[len(workspace):] if inside and not ours and "site-packages" not in real else path

    sys.path[:] = [moved(path) for path in sys.path]
    # Python has passed over any folder that the sandbox hides from it.
    for site in [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]:
        for name in sorted(name for name in os.listdir(site) if name.endswith(".pth")):
            with open(os.path.join(site, name), "rb") as file:
                lines = os.fsdecode(file.read()).splitlines()
            sys.path += [moved(line) for line in lines if moved(line) not in [line, *sys.path]]
    tables = [getattr(finder, "_redirections", {}) for finder in sys.meta_path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            tables += [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
    for table in tables:
        for name, place in table.items():
            table[name] = [moved(path) for path in place] if isinstance(place, list) else moved(place)

_redirect(${paths})

# The environment may have a sitecustomize of its own, which this one has shadowed.
sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
_this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = _this
`;

/** The same variables, with whatever led into the workspace leading into the stage. */
export function redirect(
  env: Readonly<Record<string, string>>,
  layout: StageLayout,
  hasPython: boolean,
): Record<string, string> {
  const moved = layout.holdsHome ? { ...env } : withPathsMoved(env, layout);
  return hasPython && !layout.isMounted ? { ...moved, ...redirectPython(moved.PYTHONPATH, layout) } : moved;
}

function withPathsMoved(env: Readonly<Record<string, string>>, layout: StageLayout): Record<string, string> {
  const { workspace, outerModules, placeOf, isMounted } = layout;
  const roots = [workspace, ...outerModules];
  const moves = new Map(roots.map((root) => [root, isMounted ? root : placeOf(root)]));
  const isMirrored = (path: string) => roots.some((root) => isInside(root, path));
  // The user may have reached the workspace through a link.
  const direct = (entry: string) =>
    isAbsolute(entry) && !isMirrored(entry) && isMirrored(realPathOf(entry)) ? realPathOf(entry) : entry;
  const moved = (value: string) => movePaths(value.split(delimiter).map(direct).join(delimiter), moves);
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [name, moved(value)]));
}

/** Variables that make an editable install, in any Python environment, load the stage's sources. */
function redirectPython(pythonPath: string | undefined, layout: StageLayout): Record<string, string> {
  const folder = join(layout.shared, "python");
  const paths = [layout.workspace, layout.stage].map((path) => JSON.stringify(path)).join(", ");
  if (mkdirSync(folder, { recursive: true })) {
    writeFileSync(join(folder, "sitecustomize.py"), siteCustomize(paths));
  }
  return { PYTHONPATH: pythonPath ? folder + delimiter + pythonPath : folder };
}
