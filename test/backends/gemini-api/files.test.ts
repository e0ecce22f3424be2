import { expect, onTestFinished, test } from "vitest";
import { MIB } from "../../../src/core/limits.ts";
import { startGeminiApi } from "../../stand-ins/gemini-api/index.ts";
import { errorOf } from "../../support/machine.ts";
import { connect, isCreate } from "./harness.ts";

const clip = { path: "clip.mp4", mimeType: "video/mp4", bytes: Buffer.from("\0frames") };
const memo = { path: "memo.mp3", mimeType: "audio/mp3", bytes: Buffer.from("\0sound") };
const isLastPiece = ({ headers }) => headers["x-goog-upload-command"] === "upload, finalize";

test("what does not fit inline is uploaded in pieces, and deleted afterwards", async () => {
  const { run, google, creates, events } = await connect("A cat.");
  const scan = { path: "scan.pdf", mimeType: "application/pdf", bytes: Buffer.alloc(16 * MIB, "pages") };
  const icon = { path: "a.png", mimeType: "image/png", bytes: Buffer.from("png") };
  const media = [scan, icon, clip];
  const reply = await run({ media });
  expect(google.requests[0].media.map(({ bytes }, at) => bytes.equals(media[at].bytes))).toEqual([
    true,
    true,
    true,
  ]);
  expect(creates()[0].input.map(({ type, uri }) => `${type}${uri ? " by uri" : ""}`)).toEqual([
    "document by uri",
    "image",
    "video by uri",
    "text",
  ]);
  expect(google.received.map(({ bytes }) => bytes.length).filter(Boolean)).toEqual([7, 8 * MIB, 8 * MIB]);
  expect(google.files.size).toBe(0);
  expect(reply).toMatchObject({
    conversation: undefined,
    notices: [expect.stringContaining("No follow-up")],
  });
  expect(events.filter(({ type }) => type === "conversation")).toEqual([]);
});

test("the key and the bytes go to the configured origin, whatever address comes back", async () => {
  const other = await startGeminiApi(() => "");
  onTestFinished(() => other.close());
  const { run } = await connect("A cat.", { uploadOrigin: other.url });
  expect((await run({ media: [clip] })).text).toBe("A cat.");
  expect(other.received).toEqual([]);
});

test.each([
  ["the model fails", "quota_exhausted", { fail: "quota" }, {}],
  ["a file cannot be processed", "invalid_input", "", { processingError: "It has no frames." }],
])("files are deleted when %s", async (_, code, move, options) => {
  const { run, google } = await connect(move, options);
  expect((await errorOf(run({ media: [clip, memo] }))).code).toBe(code);
  expect([google.received.some(isLastPiece), google.files.size]).toEqual([true, 0]);
});

test("a file is deleted when the reply to its last piece is lost", async () => {
  const intercept = (request, response) => {
    if (isLastPiece(request)) response.end = () => response.destroy();
  };
  const { run, google } = await connect("", { intercept });
  expect((await errorOf(run({ media: [memo] }))).code).toBe("network");
  expect([google.received.at(-1).method, google.files.size]).toEqual(["DELETE", 0]);
});

test.each([
  ["the last piece", isLastPiece],
  ["processing", ({ method }) => method === "GET"],
  ["the answer", isCreate],
])("a file is deleted after a cancel during %s", async (_, isMoment) => {
  const stop = new AbortController();
  const { run, google } = await connect("A cat.", {
    intercept: (request) => isMoment(request) && stop.abort(),
  });
  expect((await errorOf(run({ media: [clip], signal: stop.signal }))).code).toBe("cancelled");
  expect([google.received.at(-1).method, google.files.size]).toEqual(["DELETE", 0]);
});

test("a deletion that fails is told, beside an answer or an error", async () => {
  const intercept = ({ method }, response) => method === "DELETE" && response.writeHead(403).end("No");
  const { run } = await connect(({ text }) => (text === "Why?" ? "Rain." : { fail: "quota" }), { intercept });
  const told = expect.stringMatching(/memo\.mp3 \(files\/.+\) could not be deleted/);
  expect((await run({ media: [memo] })).notices).toContainEqual(told);
  expect((await errorOf(run({ text: "How?", media: [memo] }))).reason).toEqual(told);
});

test.each([
  ["a PDF over 50 MB", [{ path: "a.pdf", mimeType: "application/pdf", bytes: { length: 50_000_001 } }]],
  ["11 videos", Array(11).fill(clip)],
])("%s cannot be sent", async (_, media) => {
  const { run, google } = await connect("");
  expect([(await errorOf(run({ media }))).code, google.received]).toEqual(["too_large", []]);
});
