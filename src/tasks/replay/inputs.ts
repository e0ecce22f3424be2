import { createReadStream } from "node:fs";
import { unlessAborted } from "../../core/abort.ts";
import { errnoOf, GravlockError } from "../../core/errors.ts";
import { expandPath } from "../../core/folders.ts";
import { readExpected } from "../../formats/replay/expected.ts";
import { readLog } from "../../formats/replay/log.ts";
import { type ReplayInput, readSource } from "../../formats/replay/source.ts";
import type { Face } from "../task.ts";

/** Reads the log, and the steps to compare it with. */
export async function readInputs(file: string, expect: string | undefined, face: Face) {
  if (file === "-" && expect === "-")
    throw new GravlockError("invalid_usage", "The log and --expect cannot both be stdin.", "Name a file.");
  const log = readLog(await open(file, face));
  return { log, expected: expect === undefined ? undefined : readExpected(await open(expect, face)) };
}

function open(file: string, { stdin, services, signal }: Face): Promise<ReplayInput> {
  const reading =
    file === "-" && stdin
      ? readSource("stdin", stdin)
      : readSource(file, createReadStream(expandPath(file, services.host)));
  return unlessAborted(reading, signal).catch((error) => {
    if (errnoOf(error) === "ENOENT")
      throw new GravlockError("not_found", `There is no file ${file}.`, "Check the path.");
    if (errnoOf(error) === "EISDIR")
      throw new GravlockError("invalid_input", `${file} is a folder.`, "Name a file in it.");
    throw error;
  });
}
