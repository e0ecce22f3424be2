import type { ContextRequest } from "../../context/gather.ts";
import type { Manifest } from "../../context/manifest.ts";
import { type Packed, packContext } from "../../context/pack.ts";
import { accessFor } from "../../conversation/access.ts";
import { type Message, openConversation, type RoundTrip } from "../../conversation/index.ts";
import type { BackendName, Usage } from "../../core/runtime.ts";
import { gather } from "../../runs/gather.ts";
import type { Run } from "../../runs/run.ts";

export type Pasted = ContextRequest["pasted"];

export interface Question extends Pick<ContextRequest, "prompt" | "files" | "pasted" | "scan"> {
  model?: string;
  session?: string;
  sandbox?: boolean;
}

/** Who answered, from what, and at what cost. */
export interface Provenance {
  backend: BackendName;
  model: string | null;
  usage: Usage | null;
  session: string | null;
  manifest: Manifest;
}

export interface Answer extends Provenance {
  text: string;
  /** Why the text stops early, if it does. */
  partial: string | null;
}

export async function ask(question: Question, run: Run): Promise<Answer> {
  const context = await gather(question, run);
  const conversation = await openConversation(run, question);
  const said = await conversation.send(async (recipient) => ({
    ...packContext(context, recipient.capabilities),
    access: await accessFor(run, recipient, question),
  }));
  if (said.partial) run.notify(`This answer is partial. ${said.partial}`);
  return { text: said.text, partial: said.partial ?? null, ...provenanceOf(said, run) };
}

export function provenanceOf({ backend, model, message }: RoundTrip<Message & Packed>, run: Run): Provenance {
  const { usage = null, session = null } = run;
  return { backend, model: model ?? null, usage, session, manifest: message.manifest };
}
