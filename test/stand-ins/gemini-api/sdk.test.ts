import { GoogleGenAI } from "@google/genai";
import { expect, onTestFinished, test } from "vitest";
import { inOrder } from "../model.ts";
import { startGeminiApi } from "./index.ts";

const model = "gemini-4-hydrogen";
const agent = "antigravity-preview-09-2026";

/** Google's own client, pointed at the stand-in. */
async function sdkFor(script) {
  const google = await startGeminiApi(script);
  onTestFinished(() => google.close());
  const httpOptions = { baseUrl: google.url, apiVersion: "v1beta" };
  return new GoogleGenAI({ apiKey: google.env.GEMINI_API_KEY, vertexai: false, httpOptions });
}

async function all(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}

test("Google's client runs a function loop against the stand-in", async () => {
  const args = { city: "Llanfairpwllgwyngyll" };
  const ai = await sdkFor(inOrder({ call: { name: "weather", args } }, ({ results }) => results[0].output));
  const tools = [{ type: "function", name: "weather" }];
  const events = await all(await ai.interactions.create({ model, input: "Weather?", tools, stream: true }));
  const call = events.find((event) => event.step?.type === "function_call").step;
  const fragments = events.filter((event) => event.delta?.type === "arguments_delta");
  expect([call.arguments, fragments.length > 1]).toEqual([{}, true]);
  expect(JSON.parse(fragments.map((event) => event.delta.arguments).join(""))).toEqual(args);
  expect(events.some((event) => event.event_id)).toBe(false);
  const { interaction } = events.at(-1);
  expect(interaction.status).toBe("requires_action");

  const input = [{ type: "function_result", name: "weather", call_id: call.id, result: "Rain" }];
  const reply = await ai.interactions.create({ model, input, previous_interaction_id: interaction.id });
  expect(reply.output_text).toBe("Rain");
});

test("Google's client starts, resumes and cancels a background run", async () => {
  const ai = await sdkFor(() => new Promise(() => {}));
  const environment = await ai.environments.create({});
  const { id } = await ai.interactions.create({
    agent,
    input: "Go",
    environment: environment.id,
    background: true,
  });
  expect((await ai.interactions.get(id)).status).toBe("in_progress");
  expect((await ai.interactions.cancel(id)).status).toBe("cancelled");
  const events = await all(await ai.interactions.get(id, { stream: true, last_event_id: "e0" }));
  expect(events.map((event) => event.event_id)).toEqual(["e1", "e2"]);
  await ai.environments.delete(environment.id);
  await expect(ai.environments.delete(environment.id)).rejects.toMatchObject({ status: 404 });
});

test("Google's client uploads a video in pieces, asks about it and deletes it", async () => {
  const bytes = Buffer.alloc(9 * 1024 * 1024, "frames");
  const ai = await sdkFor(({ media }) => `${media[0].mimeType} ${media[0].bytes.equals(bytes)}`);
  const config = { mimeType: "video/mp4", name: "a-name-of-our-own" };
  const { name, uri, state } = await ai.files.upload({ file: new Blob([bytes]), config });
  expect([name, state]).toEqual(["files/a-name-of-our-own", "PROCESSING"]);
  expect((await ai.files.get({ name })).state).toBe("ACTIVE");
  const input = [
    { type: "video", uri, mime_type: "video/mp4" },
    { type: "text", text: "What happens?" },
  ];
  expect((await ai.interactions.create({ model, input })).output_text).toBe("video/mp4 true");
  await ai.files.delete({ name });
  await expect(ai.files.get({ name })).rejects.toMatchObject({ status: 404 });
});

test("a function that shadows a built-in gets 500", async () => {
  const ai = await sdkFor(() => "No");
  const request = {
    agent,
    input: "Go",
    environment: "remote",
    tools: [{ type: "function", name: "read_file" }],
  };
  await expect(ai.interactions.create(request, { maxRetries: 0 })).rejects.toMatchObject({ status: 500 });
});
