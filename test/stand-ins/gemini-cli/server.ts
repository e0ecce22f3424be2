import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Failure, Model, ModelRequest, Move } from "../model.ts";
import { type Body, readRequest } from "./request.ts";

const QUOTA_FAILURE = {
  "@type": "type.googleapis.com/google.rpc.QuotaFailure",
  violations: [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel" }],
};

// Constructed, in the form of Google's error bodies.
const ERRORS: Record<Exclude<Failure, "broken-stream">, { code: number; [field: string]: unknown }> = {
  quota: { code: 429, status: "RESOURCE_EXHAUSTED", message: "Quota exceeded.", details: [QUOTA_FAILURE] },
  capacity: { code: 503, status: "UNAVAILABLE", message: "The model is overloaded." },
  "bad-key": {
    code: 400,
    status: "INVALID_ARGUMENT",
    message: "API key not valid. Please pass a valid API key.",
  },
  "unknown-model": {
    code: 404,
    status: "NOT_FOUND",
    message: "This model is not found for API version v1beta.",
  },
};

/** The three methods of the Gemini API that Gemini CLI calls. A token is four characters. */
export async function serveModel(model: Model) {
  const requests: ModelRequest[] = [];
  const sent: string[] = [];

  async function answer(incoming: IncomingMessage, response: ServerResponse) {
    const [, name = "", method] = /\/models\/([^:]+):(\w+)/.exec(incoming.url ?? "") ?? [];
    const body = (await json(incoming)) as Body;
    sent.push(JSON.stringify(body));
    if (method === "countTokens") return sendJson(response, 200, { totalTokens: 10 });
    if (method === "generateContent") return sendJson(response, 200, sideAnswer(body));
    const gone = new AbortController();
    response.on("close", () => response.writableEnded || gone.abort());
    const request = readRequest(body, name, gone.signal);
    requests.push(request);
    await play(
      asOffered(await model(request), request.tools),
      response,
      Math.ceil(JSON.stringify(body.contents).length / 4),
    );
  }

  const server = createServer((incoming, response) => {
    answer(incoming, response).catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    sent,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

/** A model calls an MCP server's tool by the longer name that the CLI offers. "builtin:" insists on the short one. */
function asOffered(move: Move, tools: readonly string[]): Move {
  if (typeof move === "string" || !("call" in move)) return move;
  const { name, args } = move.call;
  const offered = tools.find((tool) => tool.replace(/^mcp_[^_]+_/, "") === name);
  return { ...move, call: { name: offered ?? name.replace("builtin:", ""), args } };
}

async function play(move: Move, response: ServerResponse, promptTokenCount: number) {
  let said = 0;
  const send = (candidate: object, rest = {}) => {
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
    const data = `data: ${JSON.stringify({ candidates: [candidate], ...rest })}\n\n`;
    return new Promise((resolve) => response.write(data, resolve));
  };
  const say = (text: string) => {
    said += text.length;
    return send({ content: { role: "model", parts: [{ text }] } });
  };
  const finish = async (part: object) => {
    const usageMetadata = { promptTokenCount, candidatesTokenCount: Math.ceil(said / 4) };
    await send({ content: { role: "model", parts: [part] }, finishReason: "STOP" }, { usageMetadata });
    response.end();
  };

  if (typeof move === "string" || Symbol.asyncIterator in move) {
    for await (const piece of typeof move === "string" ? [move] : move) {
      if (response.destroyed) return;
      await say(piece);
    }
    return finish({ text: "" });
  }
  if ("call" in move) {
    if (move.say) await say(move.say);
    return finish({ functionCall: move.call });
  }
  if (move.fail === "broken-stream") {
    await say(move.say ?? "");
    return void response.end();
  }
  const error = ERRORS[move.fail];
  if (!move.say) return sendJson(response, error.code, { error });
  await say(move.say);
  response.end(JSON.stringify({ error }));
}

/** The CLI's own questions: which model suits the prompt, and how to mend a `replace` that did not match. */
function sideAnswer(body: Body) {
  const isRouter = JSON.stringify(body.generationConfig ?? {}).includes("complexity_score");
  const value = isRouter
    ? { complexity_reasoning: "Scripted.", complexity_score: 1 }
    : { explanation: "Scripted.", search: "\0no such text\0", replace: "", noChangesRequired: false };
  const content = { role: "model", parts: [{ text: JSON.stringify(value) }] };
  return { candidates: [{ content, finishReason: "STOP" }] };
}

function sendJson(response: ServerResponse, status: number, body: unknown) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}
