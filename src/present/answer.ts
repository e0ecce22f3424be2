import { grouped } from "../core/wording.ts";
import type { Answer, Provenance } from "../tasks/ask.ts";
import type { Document } from "./pages.ts";

export function presentAnswer(answer: Answer, prefix = ""): Document {
  return { blocks: [prefix + answer.text.trim()], footer: footerOf(answer) };
}

/** The line that ends an answer: who gave it, what it cost, and how to follow it up. */
export function footerOf({ backend, model, usage, manifest, session }: Provenance): string {
  const tokens = usage ? `${grouped(usage.input)} in, ${grouped(usage.output)} out` : "not reported";
  return [
    `backend: ${backend}`,
    `model: ${model ?? "its default"}`,
    `tokens: ${tokens}`,
    `files: ${manifest.attached.length}`,
    `session: ${session ?? "none"}`,
  ].join(" | ");
}
