import type { FileHandle } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 25;
const CHUNK_BYTES = 64 * 1024;

/** The bytes of a file as they are written, until the writer has `ended` and all have been read. */
export async function* follow(file: FileHandle, ended: Promise<unknown>): AsyncGenerator<Uint8Array> {
  let hasEnded = false;
  void ended.then(() => {
    hasEnded = true;
  });
  for (let position = 0; ; ) {
    const isLast = hasEnded;
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position);
    position += bytesRead;
    if (bytesRead > 0) yield buffer.subarray(0, bytesRead);
    else if (isLast) return;
    else await sleep(POLL_MS);
  }
}
