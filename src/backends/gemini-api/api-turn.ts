import { GravlockError } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import type { Reply, Turn } from "../backend.ts";
import { DEFAULT_API_MODEL, splitLevel } from "../models.ts";
import { Calls, PREFIX } from "./calls.ts";
import type { ApiClient } from "./client.ts";
import { converse } from "./converse.ts";
import { inForeground } from "./foreground.ts";

const INSTRUCTION = `The functions whose names start with ${PREFIX} act on the user's project. Give them paths relative to its root.`;

/** A turn with a plain model, which has no tools but the ones that we declare. */
export async function runApiTurn(turn: Turn, client: ApiClient, settings: Settings): Promise<Reply> {
  if (turn.conversation && !settings.api.store) {
    const reason =
      'A conversation cannot be continued while "store" is off, since Google would have to keep it.';
    throw new GravlockError(
      "unsupported",
      reason,
      'Ask without a session, or turn "store" on in config.json.',
    );
  }
  const { model, level } = splitLevel(turn.model ?? DEFAULT_API_MODEL);
  const calls = new Calls(turn.access);
  const tools = calls.declarations;
  const constants = ({ output }: { output: number }) => ({
    model,
    generation_config: { max_output_tokens: output, thinking_level: level },
    ...(tools.length > 0 && { tools, system_instruction: INSTRUCTION }),
    response_format: turn.schema && { type: "text", mime_type: "application/json", schema: turn.schema },
  });
  const reply = await converse(turn, calls, { client, model, constants, exchange: inForeground }, settings);
  const answered = reply.model?.replace(/^models\//, "") ?? model;
  // Google sends requests for some retired models to newer ones, and says so only here.
  const rerouted = answered !== model && !model.endsWith("-latest");
  const notices = rerouted ? [`Google answered with ${answered} in place of ${model}.`] : [];
  return { ...reply, model: answered, notices: [...reply.notices, ...notices] };
}
