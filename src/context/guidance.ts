import { basename, join } from "node:path";
import { toGravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { MIB } from "../core/limits.ts";
import { decodeText, notText, UNDECODABLE_NOTE, undecodable } from "../core/text.ts";
import { printable, size } from "../core/wording.ts";
import { confine, isInside } from "../workspace/confine.ts";
import { foldersAround, projectsAround, type RootedWorkspace } from "../workspace/projects.ts";
import { readRegularFile } from "../workspace/read-file.ts";
import { relativePath } from "../workspace/relative-path.ts";
import type { SecretRules } from "../workspace/secrets.ts";
import { type Visibility, withheld } from "../workspace/visibility.ts";
import { entriesOf, parentOf } from "../workspace/walk.ts";

/** What a project tells the agents that work on it. */
interface Guidance {
  /** Outermost first, so that the nearest has the last word. Paths are from the workspace. */
  files: { path: string; text: string }[];
  notices: string[];
}

interface GuidanceRequest extends RootedWorkspace {
  host: Host;
  secrets: SecretRules;
  visibilityAt(folder: string): Promise<Visibility>;
  /** The bytes that the rest of the message leaves. */
  room: number;
}

const MAX_GUIDANCE_BYTES = 32 * 1024;
/** A file is redacted whole before it is cut. */
const MAX_FILE_BYTES = MIB;
/** For the words around each file. */
const FRAME_BYTES = 256;

export function isGuidanceFile(path: string): boolean {
  return /(^|\/)(agents|gemini)\.md$/i.test(path);
}

/** The guidance in a workspace and in the folders above it within the project. The nearest gets its room first. */
export async function readGuidance(request: GuidanceRequest): Promise<Guidance> {
  const guidance: Guidance = { files: [], notices: [] };
  const limit = Math.max(0, Math.min(request.room, MAX_GUIDANCE_BYTES));
  let room = limit;
  for (const { path, text: whole } of await readAll(request, guidance.notices)) {
    const redacted = await request.secrets.redact(whole, path);
    const text = linesWithin(redacted.text, room - FRAME_BYTES);
    const tell = (what: string) => guidance.notices.push(`The guidance in ${printable(path)} was ${what}.`);
    if (text !== redacted.text) tell(`${text ? "cut" : "not sent"}, since there is room for ${size(limit)}`);
    if (text === "") continue;
    if (redacted.found.length > 0) tell("sent with its secrets redacted");
    guidance.files.unshift({ path, text });
    room -= Buffer.byteLength(text) + FRAME_BYTES;
  }
  return guidance;
}

async function readAll(request: GuidanceRequest, notices: string[]): Promise<Guidance["files"]> {
  const { workspace, visibilityAt } = request;
  const folders = foldersOf(request);
  const namesIn = (folder: string) =>
    entriesOf(folder).flatMap((entry) =>
      isGuidanceFile(entry.name) && !entry.isDirectory() ? entry.name : [],
    );
  const files: Guidance["files"] = [];
  for (const file of folders.flatMap((folder) =>
    namesIn(folder)
      .sort()
      .map((name) => join(folder, name)),
  )) {
    const path = relativePath(workspace, file);
    try {
      const decoded = await readVisible(file, await visibilityAt(folders.at(-1) ?? workspace));
      const text = decoded.text.replaceAll("\r\n", "\n").trim();
      const flaw = undecodable(printable(path), decoded);
      if (flaw) notices.push(`${flaw} ${UNDECODABLE_NOTE}`);
      // One is often a link to the other, or a copy of it.
      if (!files.some((other) => other.text === text)) files.push({ path, text });
    } catch (thrown) {
      const error = toGravlockError(thrown);
      if (error.code === "cancelled") throw error;
      notices.push(`The guidance in ${printable(path)} was not sent. ${error.reason}`);
    }
  }
  return files;
}

/** Nearest first. A calling model gets nothing from above its roots. */
function foldersOf({ workspace, roots, host }: GuidanceRequest): string[] {
  const top = projectsAround({ workspace }, host)[0]?.folder ?? workspace;
  const isInReach = (folder: string) => roots?.some((root) => isInside(root, folder)) ?? true;
  return foldersAround(workspace)
    .map(({ folder }) => folder)
    .filter((folder) => folder === workspace || (isInside(top, folder) && isInReach(folder)));
}

/** Nobody named this file, so the ignore files hold for it, and for whatever it links to. */
async function readVisible(file: string, visibility: Visibility) {
  const name = relativePath(visibility.workspace, file);
  const real = confine(visibility.workspace, name);
  for (const path of [name, real.relative]) {
    await visibility.learn(parentOf(path));
    const barrier = visibility.whyClosed(path);
    if (barrier) throw withheld(basename(path), barrier);
  }
  const decoded = decodeText(readRegularFile(real, MAX_FILE_BYTES), visibility.encodingOf(real.relative));
  if (!decoded) throw notText(name, "inspect");
  return decoded;
}

function linesWithin(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= maxBytes) return text;
  return bytes.toString("utf8", 0, Math.max(0, bytes.lastIndexOf("\n", Math.max(0, maxBytes))));
}
