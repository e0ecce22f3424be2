/** A scripted model. Every stand-in takes one, so that one test can run on all backends. */
export type Model = (request: ModelRequest) => Move | Promise<Move>;

export interface ModelRequest {
  /** The user's text in this turn, as the provider would pass it on. */
  text: string;
  /** The user's text in the conversation's earlier turns. */
  history: string[];
  media: { mimeType: string; bytes: Buffer }[];
  /** The model or agent that was asked for. */
  model: string;
  /** The tools on offer. */
  tools: string[];
  /** What came of this turn's calls so far. Its length tells a script how far it has got. */
  results: { name: string; output: string; isError: boolean }[];
  /** Aborts when the provider's side of the call is cancelled or its process ends. */
  signal: AbortSignal;
}

export type Move =
  /** The answer, whole or in pieces. */
  | string
  | AsyncIterable<string>
  /** A tool call as this provider spells it, after any narration. */
  | { say?: string; call: { name: string; args: unknown } }
  /** The provider's own form of a failure, after any text. */
  | { say?: string; fail: Failure };

export type Failure = "quota" | "capacity" | "bad-key" | "unknown-model" | "broken-stream";

export interface StandIn {
  /** The variables that point gravlock at it, `GRAVLOCK_BACKEND` included. */
  env: Record<string, string>;
  /** Every request that reached the model, in order. */
  requests: ModelRequest[];
  close(): Promise<void>;
}

/** Makes the moves one after another within a turn, and repeats the last. */
export function inOrder(...moves: (Move | Model)[]): Model {
  return (request) => {
    const move = moves[Math.min(request.results.length, moves.length - 1)] ?? "";
    return typeof move === "function" ? move(request) : move;
  };
}
