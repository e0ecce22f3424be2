import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { decodeText, notText, toByteString, undecodable } from "../../core/text.ts";
import { isNotebook, withoutBase64 } from "../../formats/notebook.ts";
import type { System } from "../../system/system.ts";
import { type ConfinedPath, confine, isInside } from "../../workspace/confine.ts";
import { readRegularFile } from "../../workspace/read-file.ts";
import { relativePath } from "../../workspace/relative-path.ts";
import { markerOf, type SecretRules } from "../../workspace/secrets.ts";
import { isFolder } from "../../workspace/stats.ts";
import { type Barrier, type Visibility, withheld } from "../../workspace/visibility.ts";
import { parentOf } from "../../workspace/walk.ts";
import { missingFile } from "../plan-edit.ts";
import { MAX_FILE_BYTES } from "../read-version.ts";

export interface LookScope {
  /** A real path. */
  root: string;
  system: System;
  secrets: SecretRules;
  /** The workspace's, of which `root` may be a copy. */
  visibility: Visibility;
  signal?: AbortSignal;
}

export interface LookTarget extends ConfinedPath {
  isFolder: boolean;
}

/** A file as the model may see it. */
export interface FileView {
  byteString: string;
  redacted: number;
  /** The file's bytes are just this text in UTF-8. */
  isVerbatim: boolean;
  /** Says so if some of its bytes did not decode. */
  fault: string | undefined;
}

/** The file or folder that an action names, if it is there and may be seen. */
export async function reach(path: string, scope: LookScope): Promise<LookTarget> {
  const { root } = scope;
  const confined = confine(root, path);
  const target = { ...confined, isFolder: isFolder(confined.absolute) };
  // A link called `.env` leads to secrets, whatever its target is called.
  const typed = resolve(root, path);
  const asTyped = isInside(root, typed) ? relativePath(root, typed) : "";
  const names = [target.relative, asTyped].filter((name) => name !== "." && name !== "");
  const exists = existsSync(target.absolute);
  for (const name of names) {
    await scope.visibility.learn(parentOf(name));
    // The slash tells a virtual environment called `.env` from the file.
    const barrier = barrierTo(target.isFolder ? `${name}/` : name, scope);
    if (barrier && (exists || barrier !== "ignored")) throw withheld(path, barrier);
  }
  if (exists) return target;
  throw missingFile(target.relative);
}

/** Why the model may not ask for a path. On a copy of the workspace, whatever git ignores is the agent's own output. */
export function barrierTo(path: string, { root, visibility }: LookScope): Barrier | undefined {
  return root === visibility.workspace ? visibility.whyClosed(path) : visibility.whyWithheld(path);
}

/** The whole file is redacted before anything is cut or matched, since part of a secret cannot be recognised. */
export async function viewOf(file: ConfinedPath, { secrets, visibility }: LookScope): Promise<FileView> {
  const decoded = decodeText(readRegularFile(file, MAX_FILE_BYTES), visibility.encodingOf(file.relative));
  if (!decoded) throw notText(file.relative, "inspect");
  // A notebook keeps its own lines here, since the model may go on to edit them.
  const wanted = isNotebook(file.relative) ? withoutBase64(decoded.text, markerOf("base64")) : decoded.text;
  const { text, found } = await secrets.redact(wanted, file.relative);
  const fault = undecodable(file.relative, decoded);
  const isVerbatim = text === decoded.text && !fault && decoded.encoding === "utf-8" && !decoded.bom;
  return { byteString: toByteString(text), redacted: found.length, isVerbatim, fault };
}
