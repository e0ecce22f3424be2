import { firstRuntimeOption, requireChoice } from "../../conversation/first-option.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { MAX_TEXT_BYTES } from "../../core/message.ts";
import type { Runtime } from "../../core/runtime.ts";
import type { Run } from "../../runs/run.ts";
import { formFor, type MessageForm, type ReviewContext } from "./message.ts";
import { type Piece, planParts, requireFewParts, weightOf } from "./parts.ts";

/** What one model would be sent, if the first runtime on its route answers. */
interface ReviewPlan {
  /** As it was asked for. */
  model: string | undefined;
  /** Or why none can be asked. */
  runtime: Runtime | GravlockError;
  form: MessageForm;
  parts: Piece[][];
}

const ANY_BACKEND = { maxTextBytes: MAX_TEXT_BYTES, maxMediaBytes: 0, mediaTypes: [], readsWorkspace: true };

/** Shares the change out for each model. Nothing is sent. */
export async function planReview(
  pieces: readonly Piece[],
  context: ReviewContext,
  request: { model?: string; models?: readonly string[] },
  run: Run,
): Promise<ReviewPlan[]> {
  if (pieces.length === 0) return [];
  const plans: ReviewPlan[] = [];
  for (const model of request.models ?? [request.model]) {
    const first = await firstRuntimeOption(model, run).catch(toGravlockError);
    const option = first instanceof GravlockError ? undefined : first;
    if (option && request.models) requireChoice(option, model);
    const form = formFor(context, option?.capabilities ?? ANY_BACKEND);
    const runtime = first instanceof GravlockError ? first : first.runtime;
    const parts = planParts(pieces, form.room);
    requireFewParts(parts.length);
    plans.push({ model, runtime, form, parts });
  }
  return plans;
}

/** Every part for every model, as the budget takes them. A model that cannot be asked costs nothing. */
export function requestsOf(plans: readonly ReviewPlan[]): { runtime: Runtime; bytes: number }[] {
  return plans.flatMap(({ runtime, form, parts }) =>
    runtime instanceof GravlockError
      ? []
      : parts.map((pieces) => ({
          runtime,
          bytes: pieces.reduce((sum, piece) => sum + weightOf(piece), form.overhead),
        })),
  );
}
