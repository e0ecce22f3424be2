import type { Failure } from "../model.ts";
import { millisecondsOf } from "./builds.ts";
import type { Conversation } from "./conversation.ts";
import type { Session } from "./session.ts";
import { perform, TOOLS } from "./tools.ts";

const MAX_MESSAGE_BYTES = 192_000;
const STEP_USAGE = { input_tokens: 80, output_tokens: 10, cache_read_tokens: 20 };

const FAILURES: Record<Failure, string> = {
  quota: "RESOURCE_EXHAUSTED (code 429): Individual quota reached. Resets in 2h30m5s.",
  capacity: "UNAVAILABLE (code 503): No capacity available for this model on the server",
  "bad-key": "INVALID_ARGUMENT (code 400): API key not valid.",
  "unknown-model": "invalid model selection: the model is not recognized as a known model",
  "broken-stream": "the model's stream ended unexpectedly",
};

interface Played {
  response: string;
  error?: string;
  softDenied?: string;
  hasSpoken?: boolean;
  timedOut?: boolean;
}

/** Plays one message through, and gives the exit code that it calls for. */
export async function playTurn(session: Session, conversation: Conversation, sent: string): Promise<number> {
  const { flags, options, since } = session;
  if (!options.quietLog) session.log("I", `Print mode: conversation=${conversation.id}, sending message`);
  if (!since("1.0.9")) {
    const earlier = conversation.steps.filter(({ type }) => type === "PLANNER_RESPONSE");
    await session.print(earlier.map(({ content }) => `${content}\n`).join(""));
  }
  await update(session, conversation, { step_type: "user_input", state: "DONE" });
  conversation.add("USER_INPUT", { content: `<USER_REQUEST>\n${sent}\n</USER_REQUEST>` });

  const played: Played = { response: "" };
  const limit = millisecondsOf(flags["print-timeout"] ?? "0s");
  await new Promise<void>((resolve) => {
    const expire = () => {
      if (options.speaksInTime && !played.hasSpoken) setTimeout(expire, limit);
      else resolve(void Object.assign(played, { timedOut: true }));
    };
    if (limit > 0) setTimeout(expire, limit);
    void respond(session, conversation, asDelivered(session, sent), played).then(resolve);
  });
  if (played.error) {
    await update(session, conversation, { step_type: "error_message", state: "DONE" });
    conversation.add("ERROR_MESSAGE", { error: played.error });
    session.log("E", `agent executor error: ${played.error}`);
  }
  await conversation.save(session);
  return finish(session, conversation, { ...played });
}

function asDelivered({ flags, since }: Session, sent: string): string {
  if (sent.startsWith("/") && since("1.1.9") && !flags["disable-slash-commands"])
    return "(an expanded skill)";
  const bytes = Buffer.from(sent);
  if (bytes.length <= MAX_MESSAGE_BYTES) return sent;
  return `${bytes.subarray(0, MAX_MESSAGE_BYTES)}\n<truncated ${bytes.length - MAX_MESSAGE_BYTES} bytes>`;
}

async function respond(session: Session, conversation: Conversation, message: string, played: Played) {
  // A real model does as the heading of a part says. A script cannot, so that much is done for it.
  const [heading = "", part, parts] = /^\[Part (\d+) of (\d+)\b.*\]\n/.exec(message) ?? [];
  conversation.pending += message.slice(heading.length);
  if (part !== parts)
    return void (await speak(session, conversation, played, () => ({ say: "OK", last: true })));

  const { history, pending: text } = conversation;
  Object.assign(conversation, { history: [...history, text], pending: "" });
  const model = (session.since("1.1.10") && session.flags.model) || "default";
  const results: object[] = [];
  while (!played.softDenied) {
    session.send({ request: { text, history, model, tools: TOOLS, results } });
    const { call, fail, crash } = await speak(session, conversation, played, () => session.receive());
    played.error = fail ? FAILURES[fail as Failure] : crash;
    if (!call) return;
    const { Content, Target, Replacement, ...parameters } = call.args;
    const step = { step_type: "tool", tool_name: call.name, tool_info: { name: call.name, parameters } };
    await update(session, conversation, { ...step, state: "ACTIVE" });
    const { output, isError, softDenied } = perform(session, call.name, call.args);
    const [state, outcome] = isError ? ["ERROR", { error: { message: output } }] : ["DONE", { output }];
    await update(session, conversation, { ...step, state, tool_info: { ...step.tool_info, ...outcome } });
    conversation.add("GENERIC", { status: state, content: output, error: isError ? output : undefined });
    results.push({ name: call.name, output, isError });
    played.softDenied = softDenied;
  }
}

/** One model call. Gives its last piece, which says what comes next. */
async function speak(session: Session, conversation: Conversation, played: Played, next: () => unknown) {
  const step = { step_type: "agent_response" };
  let content = "";
  let piece;
  do {
    piece = await next();
    const say: string = piece.say ?? "";
    content += say;
    played.response += say;
    const text_delta = session.since("1.1.15") ? say : say.replace(/\P{ASCII}/gu, "\ufffd");
    if (say) await update(session, conversation, { ...step, state: "ACTIVE", text_delta });
    played.hasSpoken ||= say !== "";
  } while (!piece.last);
  const failed = piece.fail || piece.crash;
  if (!failed) {
    const text_delta = content ? "\n" : undefined;
    played.response += text_delta ?? "";
    await update(session, conversation, { ...step, state: "DONE", text_delta, usage: STEP_USAGE });
    for (const [name, tokens] of Object.entries(STEP_USAGE)) conversation.usage[name] += tokens;
  }
  const tool_calls = piece.call && [piece.call];
  conversation.add("PLANNER_RESPONSE", { content, tool_calls, status: failed ? "RUNNING" : "DONE" });
  return piece;
}

function update(session: Session, { id, steps }: Conversation, step: object): Promise<void> {
  return session.event("step_update", { conversation_id: id, step_index: steps.length, ...step });
}

async function finish(session: Session, { id, usage }: Conversation, played: Played): Promise<number> {
  const { options, since, format } = session;
  const { response, softDenied, timedOut } = played;
  const error = timedOut && !since("1.1.28") ? "timeout waiting for response" : played.error;
  const reason = timedOut ? "print_timeout" : error && "error";
  const result = {
    conversation_id: id,
    status: error ? "ERROR" : "SUCCESS",
    response,
    error,
    usage,
    denied_actions: softDenied && since("1.1.27") ? [{ action: softDenied }] : undefined,
    finished_reason: since("1.4.11") ? reason : undefined,
    ...options.ending?.result,
  };
  if (format === "text") await session.print(response);
  else await (format === "json" ? session.printJson(result) : session.event("result", result));

  return complain(session, { ...played, error });
}

async function complain(session: Session, { error, timedOut, softDenied }: Played): Promise<number> {
  const { options, since } = session;
  const complaints = [
    error && (since("1.1.1") || timedOut) && `error: ${error}`,
    timedOut && !error && "[agy] print timeout after a while with turn in progress; returning partial output",
    softDenied &&
      `no output produced: a tool required the "${softDenied}" permission, so it was auto-denied.`,
    options.ending?.stderr,
  ];
  for (const complaint of complaints) if (complaint) await session.warn(complaint);
  const failed = (error && since("1.1.1")) || (timedOut && since("1.5.0"));
  const failureCode = since("1.2.6") ? 3 : 1;
  return options.ending?.exitCode ?? (failed ? failureCode : 0);
}
