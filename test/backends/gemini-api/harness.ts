import { onTestFinished } from "vitest";
import { createAgentBackend, createApiBackend } from "../../../src/backends/gemini-api/index.ts";
import { API_WAITS } from "../../../src/backends/gemini-api/retry.ts";
import { Budget } from "../../../src/runs/budget.ts";
import { startGeminiApi } from "../../stand-ins/gemini-api/index.ts";
import { setUp, testHost } from "../../support/machine.ts";

export const NOW = new Date("2027-01-05T10:00:00Z");

/** A backend in front of the stand-in, with its waits scaled down. */
export async function connect(model, { config, env, waits, ...options } = {}) {
  const google = await startGeminiApi(typeof model === "function" ? model : () => model, options);
  onTestFinished(() => google.close());
  const { system, settings } = setUp(testHost({ config, env: { ...google.env, ...env }, now: () => NOW }));
  const create = options.backend === "agent" ? createAgentBackend : createApiBackend;
  const quick = { ...API_WAITS, backoffMs: 1, pollMs: 5, graceMs: 30_000, ...waits };
  const backend = create({ system, settings, keepWarm: false }, quick);
  const events = [];
  const run = (turn = {}) =>
    backend.run({
      text: "Why?",
      media: [],
      access: { kind: "none" },
      signal: new AbortController().signal,
      timeoutMs: 60_000,
      allowance: new Budget(settings, new Date()).forTurn({ backend: "api" }),
      onEvent: (event) => events.push(event),
      ...turn,
    });
  const creates = () => google.received.filter(isCreate).map((request) => request.body);
  /** What a terminal would be showing. */
  const shown = () => events.reduce((text, e) => (e.type === "reset" ? "" : text + (e.delta ?? "")), "");
  return { google, backend, run, events, creates, shown };
}

export const isCreate = ({ method, path }) => method === "POST" && path.endsWith("/interactions");

/** Access whose toolbox offers two functions, refuses any other, and keeps what it was given. */
export function accessWith(kind = "read") {
  const names = ["view_file", "write_to_file"];
  const [handled, observed] = [[], []];
  const tools = {
    declarations: names.map((name) => ({ name, description: name, parameters: { type: "object" } })),
    async handle(call) {
      handled.push(call);
      const isError = !names.includes(call.name);
      return { isError, result: isError ? { error: "unknown_tool" } : { content: "forty-two" } };
    },
    async observe(call, seen) {
      observed.push({ ...call, ...seen });
    },
  };
  return { access: { kind, folder: "/stage", tools }, handled, observed };
}

/** Says its pieces and then nothing more, until it is cancelled. */
export const stalls = (...pieces) =>
  async function* ({ signal }) {
    yield* pieces;
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
  };

/** An `intercept` that answers the first `times` creates itself. */
export function refusing(status, body, { headers = {}, times = Number.POSITIVE_INFINITY } = {}) {
  let left = times;
  return (request, response) =>
    isCreate(request) &&
    left-- > 0 &&
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
}

export const sse = (...events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
