import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { parse } from "smol-toml";
import { z } from "zod";
import type { CommandResult } from "../../executor/run-command.ts";
import { LEFT_IN_PYTHON, type ManifestEdit, newlyListed, ownPython } from "../project-files.ts";
import { HOOKS } from "../runners/environment.ts";

interface PythonProject {
  root: string;
  run(command: string): Promise<CommandResult>;
}

const Table = z.record(z.string(), z.unknown()).catch({});
const Shortfalls = z.array(z.string().max(100).nullable());
const LISTS = [
  "project.dependencies",
  "project.optional-dependencies.*",
  "dependency-groups.*",
  "tool.uv.dev-dependencies",
];
const POETRY = [
  "tool.poetry.dependencies",
  "tool.poetry.dev-dependencies",
  "tool.poetry.group.*.dependencies",
];

/** Asks the project's Python, since only it knows what it has and which markers apply. */
export async function unmetRequirements(
  edits: readonly ManifestEdit[],
  { isInstalled, ...where }: PythonProject & { isInstalled?: boolean },
): Promise<string[]> {
  const listedIn = (side: "before" | "after") => edits.flatMap((edit) => readerOf(edit.path)(edit[side]));
  const added = edits.flatMap((edit) => newlyListed(edit, readerOf(edit.path)));
  // To fit a new package in, an install may have moved another off its pin.
  const asked = isInstalled ? listedIn("after") : added;
  const kept = new Set(namesIn(listedIn("after")));
  const removed = namesIn(listedIn("before")).filter((name) => !kept.has(name));
  if (asked.length + removed.length === 0) return [];
  const { shortfalls, left } = await askPython(asked, removed, where).catch(() => ({
    shortfalls: asked.map(() => "cannot be confirmed"),
    left: removed,
  }));
  const unmet = asked.flatMap((line, at) => {
    const shortfall = shortfalls[at];
    return shortfall && (added.includes(line) || shortfall.endsWith(" is installed"))
      ? `${line} (${shortfall})`
      : [];
  });
  return [...unmet, ...left.map((name) => `${name} ${LEFT_IN_PYTHON}`)];
}

async function askPython(asked: string[], removed: string[], { root, run }: PythonProject) {
  const script = readFileSync(join(HOOKS, "requirements.py"), "utf8");
  const program = `ASKED, REMOVED = ${JSON.stringify([asked, removed])}\n${script}`;
  // Packed, the manifest's words are safe in any shell.
  const code = `import base64, zlib; exec(zlib.decompress(base64.b64decode('${deflateSync(program).toString("base64")}')))`;
  const own = ownPython(root);
  const pythons = own
    ? [own]
    : [...(existsSync(join(root, "poetry.lock")) ? ["poetry run python"] : []), "python", "python3"];
  const { stdout } = await run(pythons.map((python) => `${python} -c "${code}"`).join(" || "));
  return z
    .object({ shortfalls: Shortfalls.length(asked.length), left: z.array(z.enum(removed)) })
    .parse(JSON.parse(stdout.trim().split("\n").at(-1) ?? ""));
}

/** As an index spells them. An option or a bare address names no package. */
function namesIn(requirements: readonly string[]): string[] {
  return requirements
    .flatMap((line) => /^\w[\w.-]*(?![\w.+:/-])/.exec(line.trim()) ?? [])
    .map((name) => name.toLowerCase().replace(/[-_.]+/g, "-"));
}

/** What lists the requirements in such a manifest. */
export function readerOf(path: string): (text: string) => string[] {
  if (path.endsWith(".toml")) return inPyproject;
  return path.endsWith(".cfg") ? inSetupCfg : inLines;
}

function inLines(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.replace(/(^|\s)(#|--hash).*|\\$/, "").trim())
    .filter((line) => line !== "" && !/^(-[rc]|--|-e ?\.|\.)/.test(line));
}

function inSetupCfg(text: string): string[] {
  const extras = /^\[options\.extras_require\]((?:\n(?!\[).*)*)/m.exec(text)?.[1] ?? "";
  const lists = [...text.matchAll(/^(?:install_requires|tests_require) *=(.*(?:\n[ \t].*)*)/gm)].map(
    ([, list]) => list,
  );
  return inLines([...lists, extras.replace(/^[\w.-]+ *=/gm, "")].join("\n"));
}

function inPyproject(text: string): string[] {
  let document: unknown;
  try {
    document = parse(text);
  } catch {
    return [];
  }
  const at = (path: string) =>
    path
      .split(".")
      .reduce<unknown[]>(
        (nodes, key) =>
          nodes.flatMap((node) =>
            key === "*" ? Object.values(Table.parse(node)) : [Table.parse(node)[key]],
          ),
        [document],
      );
  const poetry = POETRY.flatMap(at).flatMap((table) => Object.entries(Table.parse(table)));
  return [
    ...LISTS.flatMap(at)
      .flat()
      .filter((each) => typeof each === "string"),
    ...poetry.flatMap(([name, rule]) => (name === "python" ? [] : [name + specifierOf(rule)])),
  ];
}

/** Poetry's own notation, in the standard one. */
function specifierOf(rule: unknown): string {
  const range = typeof rule === "string" ? rule : Table.parse(rule).version;
  if (typeof range !== "string") return ` ${JSON.stringify(rule)}`;
  return range
    .replace(/^\*$/, "")
    .replace(/^(?=\d)/, "==")
    .replace(/^\^((?:0\.)*\d+)(.*)|^~(\d+(?:\.\d+)?)(.*)/, ">=$1$2$3$4,==$1$3.*");
}
