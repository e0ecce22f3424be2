import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import type { Host } from "../../core/host.ts";
import type { BackendSetup } from "../backend.ts";
import { cliHome, includesFolders } from "./cli.ts";

// The CLI starts no MCP server in a folder that it does not trust. These turn off all else that comes with trust.
const SETTINGS = {
  tools: { core: [], discoveryCommand: "" },
  hooksConfig: { enabled: false },
  skills: { enabled: false },
  ide: { enabled: false },
  experimental: { autoMemory: false },
  general: { defaultApprovalMode: "default" },
  context: {
    includeDirectoryTree: false,
    memoryBoundaryMarkers: [],
    fileFiltering: { respectGeminiIgnore: true },
  },
};

/**
 * The only folder in which the CLI ever stands. It holds nothing of the user's project, and is the same every time,
 * since the CLI files sessions by folder and remembers each one it has seen.
 */
export function makeFolder({ system, settings }: BackendSetup): string {
  const ready = (folder: string) => {
    furnish(folder, system.host);
    return realpathSync.native(folder);
  };
  try {
    return ready(join(settings.folders.state, "gemini", "gravlock-empty"));
  } catch {
    return ready(system.scratch("gravlock-empty").path);
  }
}

/** Puts back what is missing or was changed. Another gravlock's CLI may be reading, so each file is swapped whole. */
export function furnish(folder: string, host: Host): void {
  mkdirSync(join(folder, ".gemini"), { recursive: true, mode: 0o700 });
  for (const [name, text] of Object.entries(filesFor(host))) {
    const file = join(folder, name);
    if (existsSync(file) && readFileSync(file, "utf8") === text) continue;
    writeFileSync(`${file}.${process.pid}`, text);
    renameSync(`${file}.${process.pid}`, file);
  }
  pointAtOwnVariables(join(folder, ".gemini/.env"), host);
}

function filesFor(host: Host): Record<string, string> {
  // Where system policies give the CLI its own tools back, this keeps them from the linked `.env`.
  const ignore = { ".geminiignore": "*\n" };
  if (!includesFolders(host)) return { ...ignore, ".gemini/settings.json": JSON.stringify(SETTINGS) };
  // It would send those folders' GEMINI.md with all that it imports. Lists are joined, so only a null section
  // drops the user's. `.git` then ends its search for a GEMINI.md above this folder.
  return { ...ignore, ".git": "", ".gemini/settings.json": JSON.stringify({ ...SETTINGS, context: null }) };
}

/** The CLI loads the nearest `.env` above its folder, which could be a project's, or anyone's in the temp folder. */
function pointAtOwnVariables(link: string, host: Host): void {
  const own = [".gemini/.env", ".env"].map((name) => join(cliHome(host), name)).find(existsSync);
  const none = `${link}.none`;
  try {
    if (!own) writeFileSync(none, "", { flag: "a" });
    if (existsSync(link) && realpathSync(link) === realpathSync(own ?? none)) return;
    symlinkSync(own ?? none, `${link}.${process.pid}`);
    renameSync(`${link}.${process.pid}`, link);
  } catch {
    // Windows allows no links. There the folder is in the user's home, so the search ends at their own file.
  }
}
