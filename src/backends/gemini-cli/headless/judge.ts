import type { Exit } from "../../../system/child.ts";
import type { Reply } from "../../backend.ts";
import { failureOf, lastWords, overflow } from "../failures.ts";
import type { Cli } from "../launch.ts";
import { readRecord } from "../records.ts";
import type { Events, Run } from "./events.ts";

// The exit code is the HTTP status modulo 256, or else one of the CLI's own.
const STATUS_OF_EXIT: Record<number, number> = { 41: 401, 145: 401, 147: 403, 173: 429, 247: 503 };

/** Exit code 0 proves nothing: a run succeeded only if its result says so, a model was called, and it spoke. */
export async function judge(
  { system: { host }, folder }: Cli,
  { answer }: Run,
  { events, stderr, exit }: { events: Events; stderr: string; exit: Exit },
): Promise<Reply> {
  const { result, problem, sessionId } = events;
  if (result?.status !== "success") {
    const words = result?.error?.message ?? problem ?? lastWords(stderr);
    const status = stderr.includes("ModelNotFoundError") ? 404 : STATUS_OF_EXIT[exit.code ?? 0];
    throw failureOf(words, status, host.now(), exit);
  }
  const { stats } = result;
  // The router and other helpers are listed too, but only the model that answers is sent the system prompt.
  const [busiest] = Object.entries(stats?.models ?? {}).sort(
    ([, a], [, b]) => b.input_tokens - a.input_tokens,
  );
  if (stats?.models && !busiest && answer.text === "") throw overflow();

  // When a stream breaks and is tried again, the events join both tries. The record has only the last.
  const last = sessionId ? (await readRecord(sessionId, folder, host))?.last : undefined;
  const [streamed, recorded] = [answer.text.trim(), last?.text.trim()];
  if (recorded && recorded !== streamed && streamed.endsWith(recorded)) {
    answer.reset();
    answer.add(recorded);
  }
  return answer.finish({
    agentStatus: "completed",
    partial: problem,
    model: busiest?.[0],
    usage: stats && { input: stats.input_tokens, output: stats.output_tokens },
    lastOutputTokens: last?.outputTokens,
  });
}
