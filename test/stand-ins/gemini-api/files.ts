import type { ServerResponse } from "node:http";
import { invalid, notFound, Refusal, sendJson } from "./refusals.ts";
import { type Json, newId, type Received, type Service, type StoredFile } from "./service.ts";

/** Every piece but the last must be a multiple of this. */
const GRANULARITY = 256 * 1024;

/** One step of the resumable protocol. A file exists only once its last piece is in. */
export function upload(service: Service, request: Received, response: ServerResponse): void {
  const header = (name: string) => String(request.headers[`x-goog-upload-${name}`]);
  if (header("command") === "start" && header("protocol") === "resumable") {
    const id = newId(service, "upload");
    const name = request.body.file?.name ?? `files/${id.replace("_", "")}`;
    if (!/^files\/[a-z\d-]{1,40}$/.test(name)) throw invalid("The file's name is not valid.");
    const [mimeType, size] = [header("header-content-type"), Number(header("header-content-length"))];
    service.uploads.set(id, { name, mimeType, size, bytes: Buffer.alloc(0), reads: 0 });
    const origin = service.options.uploadOrigin ?? `http://${request.headers.host}`;
    const url = `${origin}/upload/v1beta/files?upload_id=${id}&upload_protocol=resumable`;
    return void response.writeHead(200, { "x-goog-upload-url": url, "x-goog-upload-status": "active" }).end();
  }
  const file = service.uploads.get(request.query.upload_id ?? "");
  if (!file) throw notFound("The upload");
  if (Number(header("offset")) !== file.bytes.length) throw invalid("The offset is wrong.");
  file.bytes = Buffer.concat([file.bytes, request.bytes]);
  if (header("command") === "upload" && request.bytes.length % GRANULARITY === 0)
    return void response.writeHead(200, { "x-goog-upload-status": "active" }).end();
  if (header("command") !== "upload, finalize" || file.bytes.length !== file.size)
    throw invalid("The upload does not have the length that was announced.");
  service.files.set(file.name, file);
  sendJson(response, { file: describe(service, file) }, 200, { "x-goog-upload-status": "final" });
}

export function readFile(service: Service, name: string): Json {
  const file = service.files.get(name);
  if (!file) throw notFound("The file");
  file.reads++;
  return describe(service, file);
}

/** The bytes behind a block's `uri`. */
export function bytesAt(service: Service, uri: string): Buffer {
  const file = [...service.files.values()].find((one) => describe(service, one).uri === uri);
  if (!file) throw new Refusal(403, "permission_denied", "The file may not be used, or does not exist.");
  if (describe(service, file).state !== "ACTIVE")
    throw new Refusal(400, "failed_precondition", "The file is not active.");
  return file.bytes;
}

function describe({ options }: Service, { name, mimeType, reads }: StoredFile): Json {
  const error = options.processingError && { code: 3, message: options.processingError };
  const outcome = error ? { state: "FAILED", error } : { state: "ACTIVE" };
  const isProcessing = mimeType.startsWith("video/") && reads < 1;
  return {
    name,
    uri: `https://files.invalid/v1beta/${name}`,
    mimeType,
    ...(isProcessing ? { state: "PROCESSING" } : outcome),
  };
}
