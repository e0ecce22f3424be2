import type { Usage } from "../../core/runtime.ts";
import { grouped } from "../../core/wording.ts";
import type { Document } from "../../present/pages.ts";
import type { Requester } from "../../runs/person.ts";
import type { Report } from "../../runs/report.ts";
import type { Answer, Provenance } from "./index.ts";

export function presentAnswer(answer: Answer, prefix = ""): Document {
  return {
    blocks: [prefix + answer.text.trim()],
    footer: footerOf(answer),
    exit: answer.partial ? "failed" : "done",
  };
}

export function howToApplyEdits({ change, delivery }: Report, by: Requester): string {
  if (by !== "caller") return `To apply it: gravlock apply ${change}`;
  const consent = delivery === "partial" ? " and allowPartial=true" : "";
  return `To make them all at once, call the apply tool with id="${change}"${consent}.`;
}

/** The line that ends an answer: who gave it, what it cost, and how to follow it up. */
export function footerOf({ backend, model, usage, manifest, session }: Provenance): string {
  return [
    `backend: ${backend}`,
    `model: ${model ?? "its default"}`,
    `tokens: ${usage ? tokensOf(usage) : "not reported"}`,
    `files: ${manifest.attached.length}`,
    `session: ${session ?? "none"}`,
  ].join(" | ");
}

export function tokensOf({ input, output }: Usage): string {
  return `${grouped(input)} in, ${grouped(output)} out`;
}
