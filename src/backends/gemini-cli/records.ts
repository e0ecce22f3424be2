import { createReadStream, readFileSync } from "node:fs";
import { copyFile, mkdir, readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { z } from "zod";
import type { Host } from "../../core/host.ts";
import { readSessionRecord, type SessionRecord } from "../../formats/gemini-record.ts";
import { readLines } from "../../system/output.ts";
import { cliHome } from "./installation.ts";
import { MAX_LINE_CHARS } from "./limits.ts";

// Under its macOS sandbox the CLI uses the second.
const STORES = [".gemini", ".cache/.gemini"];
const registrySchema = z.object({ projects: z.record(z.string(), z.string()) });

/** The CLI's own record of a session, if it is where we know to look. */
export async function readRecord(id: string, folder: string, host: Host): Promise<SessionRecord | undefined> {
  const file = await findRecord(id, folder, host);
  if (file === undefined) return undefined;
  return readSessionRecord(readLines(createReadStream(file), MAX_LINE_CHARS)).catch(() => undefined);
}

/** Files a session under another folder too. The original stays, in case the turn that follows fails. */
export async function copyRecord(id: string, from: string, to: string, host: Host): Promise<boolean> {
  const file = await findRecord(id, from, host);
  const targets = chatFolders(to, host);
  if (file === undefined) return false;
  for (const target of targets) {
    await mkdir(target, { recursive: true });
    await copyFile(file, join(target, basename(file)));
  }
  return targets.length > 0;
}

async function findRecord(id: string, folder: string, host: Host): Promise<string | undefined> {
  for (const chats of chatFolders(folder, host).reverse()) {
    const names = await readdir(chats).catch(() => []);
    const name = names.sort().findLast((candidate) => candidate.endsWith(`-${id.slice(0, 8)}.jsonl`));
    if (name) return join(chats, name);
  }
  return undefined;
}

function chatFolders(folder: string, host: Host): string[] {
  return STORES.map((store) => join(cliHome(host), store)).flatMap((store) => {
    const name = projectsOf(store)[host.platform === "win32" ? folder.toLowerCase() : folder];
    return name ? [join(store, "tmp", name, "chats")] : [];
  });
}

function projectsOf(store: string): Record<string, string> {
  try {
    return registrySchema.parse(JSON.parse(readFileSync(join(store, "projects.json"), "utf8"))).projects;
  } catch {
    return {};
  }
}
