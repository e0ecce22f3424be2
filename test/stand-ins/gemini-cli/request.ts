import type { ModelRequest } from "../model.ts";

interface Part {
  text?: string;
  inlineData?: { mimeType: string; data: string };
  functionResponse?: { name: string; response: { output?: string; error?: string } };
}

export interface Body {
  contents: { role: string; parts: Part[] }[];
  tools?: { functionDeclarations?: { name: string }[] }[];
  generationConfig?: object;
}

// What the CLI says in the user's name: the folder tree, and a nudge when it repeats a request.
const CLI_WORDS = /^\s*(<session_context>|\[?System: )/;
const MCP_WRAPPER = /^<untrusted_context>\n|\n<\/untrusted_context>$/g;

/** What a `streamGenerateContent` request asks. The user's text is the last text part of their message. */
export function readRequest(body: Body, model: string, signal: AbortSignal): ModelRequest {
  const messages = body.contents.filter(({ role }) => role === "user").map(({ parts }) => parts);
  const textOf = (parts: Part[]) => parts.findLast(({ text }) => text && !CLI_WORDS.test(text))?.text;
  const current = messages.findLastIndex(textOf);
  return {
    text: textOf(messages[current] ?? []) ?? "",
    history: messages.slice(0, current).flatMap((parts) => textOf(parts) ?? []),
    media: (messages[current] ?? []).flatMap(({ inlineData }) =>
      inlineData ? [{ mimeType: inlineData.mimeType, bytes: Buffer.from(inlineData.data, "base64") }] : [],
    ),
    model,
    tools: (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
    results: messages
      .slice(current + 1)
      .flat()
      .flatMap(({ functionResponse }) => (functionResponse ? [functionResponse] : []))
      .map(({ name, response }) => {
        const output = response.error ?? response.output?.replace(MCP_WRAPPER, "") ?? "";
        return { name, output, isError: response.error !== undefined || output.startsWith('{"error":') };
      }),
    signal,
  };
}
