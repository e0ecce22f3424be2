import { Transform } from "node:stream";
import { type JSONRPCMessage, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { MIB } from "../core/limits.ts";
import { size } from "../core/wording.ts";

export const MAX_MESSAGE_BYTES = 32 * MIB;

const NEWLINE = 10;
const EDGE_BYTES = 1024;

// Clients put a request's id before its params or after them, with only plain fields on its other side.
const ID = String.raw`"id"\s*:\s*(-?\d+|"[^"\\\x00-\x1f]*")`;
const FIELD = String.raw`"\w+"\s*:\s*"[^"]*"`;
const ID_FIRST = new RegExp(String.raw`^\s*\{\s*(?:${FIELD}\s*,\s*)*${ID}`);
const ID_LAST = new RegExp(String.raw`[,{]\s*${ID}(?:\s*,\s*${FIELD})*\s*\}\s*$`);

/**
 * Passes on whole lines, and gives `refuse` the reply to each one that is too long. The SDK would close the
 * connection over such a line, and so end every running job.
 */
export function limitMessages(refuse: (reply: JSONRPCMessage) => void): Transform {
  let pieces: Buffer[] = [];
  let bytes = 0;
  let head: string | undefined;
  return new Transform({
    // One line to a chunk, so that two never count against the limit together.
    readableObjectMode: true,
    transform(chunk: Buffer, _, done) {
      for (let start = 0; start < chunk.length; ) {
        const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
        pieces.push(chunk.subarray(start, end));
        bytes += end - start;
        start = end;
        if (bytes > MAX_MESSAGE_BYTES) {
          const held = Buffer.concat(pieces);
          head ??= held.toString("utf8", 0, EDGE_BYTES);
          pieces = [held.subarray(-EDGE_BYTES)];
        }
        if (chunk[end - 1] !== NEWLINE) break;
        const line = Buffer.concat(pieces);
        if (head === undefined) this.push(line);
        else refuse(refusalOf(head, line.toString(), bytes));
        [pieces, bytes, head] = [[], 0, undefined];
      }
      done();
    },
  });
}

function refusalOf(head: string, tail: string, bytes: number): JSONRPCMessage {
  const [, id] = ID_FIRST.exec(head) ?? ID_LAST.exec(tail) ?? [];
  const message = `too_large: The message is ${size(bytes)}, over the limit of ${size(MAX_MESSAGE_BYTES)}, so it was not read. Name files with @path in place of pasting them.`;
  return {
    jsonrpc: "2.0",
    id: id?.startsWith('"') ? id.slice(1, -1) : id && Number(id),
    error: { code: ProtocolErrorCode.InvalidRequest, message },
  };
}
