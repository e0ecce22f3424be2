import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { decodeText } from "../../core/text.ts";
import type { System } from "../../system/system.ts";
import { type ConfinedPath, confine, isInside } from "../../workspace/confine.ts";
import { readRegularFile } from "../../workspace/read-file.ts";
import { relativePath } from "../../workspace/relative-path.ts";
import type { SecretRules } from "../../workspace/secrets.ts";
import { isFolder } from "../../workspace/stats.ts";
import { missingFile } from "../plan-edit.ts";
import { MAX_FILE_BYTES } from "../read-version.ts";

export interface LookScope {
  /** A real path. */
  root: string;
  system: System;
  secrets: SecretRules;
  /** Asked about files and folders. A folder that may not be read is not entered. */
  mayRead(relative: string): boolean;
  signal?: AbortSignal;
}

export interface Target extends ConfinedPath {
  isFolder: boolean;
}

/** A file as the model may see it. */
export interface View {
  text: string;
  redacted: number;
  /** The file's bytes are just this text in UTF-8. */
  isVerbatim: boolean;
}

/** The file or folder that an action names, if it is there and may be seen. */
export function reach(path: string, scope: LookScope): Target {
  const { root } = scope;
  const confined = confine(root, path);
  const target = { ...confined, isFolder: isFolder(confined.absolute) };
  // A link called `.env` leads to secrets, whatever its target is called.
  const typed = resolve(root, path);
  const asTyped = isInside(root, typed) ? relativePath(root, typed) : "";
  const names = [target.relative, asTyped].filter((name) => name !== "." && name !== "");
  if (names.some((name) => isWithheld(name, target.isFolder, scope))) {
    const reason = `${path} is withheld: it is a secret file, or policy or an ignore file keeps it from models.`;
    throw new GravlockError("protected_path", reason, "Work without it, or ask the user for what you need.");
  }
  if (existsSync(target.absolute)) return target;
  throw missingFile(target.relative);
}

export function isWithheld(path: string, isFolder: boolean, { secrets, mayRead }: LookScope): boolean {
  // The slash tells a virtual environment called `.env` from the file.
  return secrets.withholds(isFolder ? `${path}/` : path) || !mayRead(path);
}

/** The whole file is redacted before anything is cut or matched, since part of a secret cannot be recognised. */
export async function viewOf(file: ConfinedPath, { secrets }: LookScope): Promise<View> {
  const decoded = decodeText(readRegularFile(file, MAX_FILE_BYTES));
  if (!decoded) {
    throw new GravlockError("not_text", `${file.relative} is a binary file.`, "Use a command to inspect it.");
  }
  const { text, found } = await secrets.redact(decoded.text, file.relative);
  const isVerbatim = found.length === 0 && decoded.encoding === "utf-8" && !decoded.bom;
  return { text, redacted: found.length, isVerbatim };
}
