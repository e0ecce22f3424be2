import { z } from "zod";
import { defineTool, type Tool } from "../tool.ts";
import { apply } from "./apply.ts";
import { delegate } from "./delegate.ts";
import { askGemini, brainstorm } from "./questions.ts";
import { fetchChunk, job } from "./results.ts";
import { review } from "./review.ts";
import { verify } from "./verify.ts";

const ping = defineTool({
  name: "ping",
  description: "Echo a text, to show that the server is up.",
  arguments: z.object({ prompt: z.string().default("").describe("The text") }),
  annotations: { readOnlyHint: true, openWorldHint: false },
  hasPrompt: true,
  run: async ({ prompt }) => ({ text: prompt || "Pong!" }),
});

const help = defineTool({
  name: "Help",
  description: "Describe gravlock, its active backend and its roots.",
  arguments: z.object({}),
  annotations: { readOnlyHint: true, openWorldHint: false },
  hasPrompt: true,
  run: async (_, open) => ({ text: await (await import("../help.ts")).helpText(await open(), TOOLS) }),
});

/** gemini-mcp-tool's five come first, in its order. */
export const TOOLS: readonly Tool[] = [
  askGemini,
  ping,
  help,
  brainstorm,
  fetchChunk,
  review,
  delegate,
  verify,
  apply,
  job,
];
