import { takesId } from "../backends/traits.ts";
import { GravlockError } from "../core/errors.ts";
import type { Run } from "../runs/run.ts";
import { type Candidate, candidatesOn } from "./candidates.ts";
import { openConversation } from "./index.ts";

/** Who would be asked first in a new conversation, for a plan. Nothing is sent. */
export async function firstCandidate(asked: string | undefined, run: Run): Promise<Candidate> {
  const route = await (await openConversation(run, { model: asked, oneOff: true })).route();
  const errors: unknown[] = [];
  for (const backend of route.backends) {
    try {
      for await (const candidate of candidatesOn(run, backend, route)) return candidate;
    } catch (error) {
      errors.push(error);
    }
  }
  throw errors[0];
}

/** One model would otherwise answer under every name. */
export function requireChoice(
  { runtime: { backend }, capabilities }: Candidate,
  model: string | undefined,
): void {
  if (capabilities.choosesModel && takesId(backend, model)) return;
  const reason = `${backend} chooses its own model here, so it cannot give the opinion of ${model}.`;
  throw new GravlockError("unsupported", reason, "Use another backend, or leave out models.");
}
