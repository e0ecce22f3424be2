import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import type { Media } from "../../core/message.ts";
import { excerpt, listed, size } from "../../core/wording.ts";
import { parseWire, problemSchema, unreadable } from "../../formats/interaction.ts";
import type { Reply, Turn } from "../backend.ts";
import type { ApiClient } from "./client.ts";
import { withNotices } from "./failures.ts";
import { readJson, readText } from "./http.ts";

/** Where Google keeps each of the media that do not go inline. */
export type UploadedUris = ReadonlyMap<Media, string>;

// A request may hold 20 MB, and base64 adds a third.
export const MAX_INLINE_BYTES = 12 * MIB;
const MAX_PDF_BYTES = 50_000_000;
const MAX_VIDEOS = 10;
const PIECE_BYTES = 8 * MIB;

const fileSchema = z.object({
  name: z.string().regex(/^files\/[\w-]+$/),
  uri: z.string().min(1),
  state: z.string().optional(),
  error: problemSchema.nullish(),
});

/** Runs a turn with its large media at Google, and deletes them there however it ends. */
export async function withUploads(
  turn: Turn,
  client: ApiClient,
  run: (turn: Turn, uris: UploadedUris) => Promise<Reply>,
): Promise<Reply> {
  requireWithinLimits(turn.media);
  const wanted = notInline(turn.media);
  if (wanted.length === 0) return run(turn, new Map());

  // A later message would refer to files that are gone, so no session may rest on this turn.
  const onEvent: Turn["onEvent"] = (event) => event.type === "conversation" || turn.onEvent(event);
  const uploads = new Uploads(client, turn);
  const outcome = await uploads
    .addAll(wanted)
    .then((uris) => run({ ...turn, onEvent }, uris))
    .catch((error) => toGravlockError(turn.signal.aborted ? turn.signal.reason : error));
  const leftovers = await uploads.removeAll();
  if (outcome instanceof GravlockError) throw withNotices(outcome, leftovers);
  const forgotten = `Uploaded for this answer alone: ${listed(wanted.map(({ path }) => path))}. No follow-up will know of the message that they came with, so name them again.`;
  return { ...outcome, conversation: undefined, notices: [...outcome.notices, forgotten, ...leftovers] };
}

function requireWithinLimits(media: readonly Media[]): void {
  const pdf = media.find(({ mimeType, bytes }) => mimeType.endsWith("/pdf") && bytes.length > MAX_PDF_BYTES);
  if (pdf) {
    const reason = `${listed([pdf.path])} is ${size(pdf.bytes.length)}, and Google reads a PDF of at most 50 MB.`;
    throw new GravlockError("too_large", reason, "Copy out the pages that matter.");
  }
  if (media.filter(({ mimeType }) => mimeType.startsWith("video/")).length > MAX_VIDEOS)
    throw new GravlockError("too_large", `Google takes ${MAX_VIDEOS} videos in a message.`, "Name fewer.");
}

/** Images and PDFs go inline while there is room, the smallest first. */
function notInline(media: readonly Media[]): Media[] {
  let room = MAX_INLINE_BYTES;
  return media
    .toSorted((a, b) => a.bytes.length - b.bytes.length)
    .filter(({ mimeType, bytes }) => {
      if (!/^image\/|\/pdf$/.test(mimeType)) return true;
      room -= bytes.length;
      return room < 0;
    });
}

/** One turn's files in the Files API. */
class Uploads {
  readonly #client: ApiClient;
  readonly #turn: Turn;
  /** Google's name for each file that exists there, or may. */
  readonly #names = new Map<Media, string>();

  constructor(client: ApiClient, turn: Turn) {
    this.#client = client;
    this.#turn = turn;
  }

  async addAll(all: readonly Media[]): Promise<UploadedUris> {
    const uris = new Map<Media, string>();
    for (const media of all) uris.set(media, await this.#whenReady(media, await this.#upload(media)));
    return uris;
  }

  /** Never rejects. It gives a notice for each file that may still be there. */
  async removeAll(): Promise<string[]> {
    const removals = [...this.#names].map(([{ path }, name]) =>
      this.#client.cleanUp({ method: "DELETE", path: `/${name}`, expected: [404] }).then(
        () => [],
        (error) =>
          `Google's copy of ${listed([path])} (${name}) could not be deleted; it expires in 48 hours. ${toGravlockError(error).reason}`,
      ),
    );
    return (await Promise.all(removals)).flat();
  }

  async #upload(media: Media): Promise<z.infer<typeof fileSchema>> {
    const { bytes } = media;
    const { signal } = this.#turn;
    // With a name of our own, the file can be deleted even if the last reply is lost.
    const name = `files/${randomUUID()}`;
    const url = await this.#start(media, name);
    for (let offset = 0; ; offset += PIECE_BYTES) {
      this.#status(`Uploading ${media.path}: ${size(offset)} of ${size(bytes.length)}`);
      const isLast = offset + PIECE_BYTES >= bytes.length;
      const headers = {
        "x-goog-upload-command": isLast ? "upload, finalize" : "upload",
        "x-goog-upload-offset": String(offset),
      };
      const piece = { path: url, bytes: bytes.subarray(offset, offset + PIECE_BYTES), headers, signal };
      if (isLast) {
        this.#names.set(media, name);
        const { file } = parseWire(
          z.object({ file: fileSchema }),
          await this.#client.create(piece),
          "upload",
        );
        this.#names.set(media, file.name);
        return file;
      }
      const response = await this.#client.send({ ...piece, method: "POST" });
      await readText(response);
      if (response.headers["x-goog-upload-status"] !== "active")
        throw new GravlockError("backend_failed", `Google ended the upload of ${media.path}.`, "Try again.");
    }
  }

  /** Gives the address that takes the file's bytes. */
  async #start({ mimeType, bytes }: Media, name: string): Promise<URL> {
    const response = await this.#client.send({
      method: "POST",
      path: this.#client.uploadUrl,
      body: { file: { name } },
      headers: {
        "x-goog-upload-protocol": "resumable",
        "x-goog-upload-command": "start",
        "x-goog-upload-header-content-length": String(bytes.length),
        "x-goog-upload-header-content-type": mimeType,
      },
      signal: this.#turn.signal,
    });
    await readText(response);
    const address = String(response.headers["x-goog-upload-url"]);
    if (URL.canParse(address)) return new URL(address);
    throw unreadable("start of an upload", "it names no address");
  }

  async #whenReady({ path }: Media, uploaded: z.infer<typeof fileSchema>): Promise<string> {
    const { signal } = this.#turn;
    const { pollMs } = this.#client.waits;
    let file = uploaded;
    // A short clip is ready in a moment, and a long one takes minutes.
    for (let waitMs = pollMs / 16; file.state === "PROCESSING"; waitMs = Math.min(waitMs * 2, pollMs)) {
      this.#status(`Google is processing ${path}`);
      await sleep(waitMs, undefined, { signal });
      const response = await this.#client.send({ method: "GET", path: `/${uploaded.name}`, signal });
      file = parseWire(fileSchema, await readJson(response), "uploaded file");
    }
    if (file.state !== "FAILED") return file.uri;
    const reason = `Google could not read ${listed([path])}: ${excerpt(file.error?.message ?? "no reason was given")}`;
    throw new GravlockError("invalid_input", reason, "Check that it opens, or save it in another format.");
  }

  #status(message: string): void {
    this.#turn.onEvent({ type: "status", message });
  }
}
