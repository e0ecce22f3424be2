import type { Turn } from "../../backends/backend.ts";
import type { Manifest } from "../../context/manifest.ts";
import type { WebReport } from "../../core/message.ts";
import { printable } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import type { Question } from "./index.ts";

/**
 * How far onto the web a question may go. A search's words stay with the provider, who has the message anyway. An
 * address can carry them to anyone, at the bidding of a page or a file, so none is opened while there is something
 * to carry. A calling model could put anything into the prompt itself.
 */
export function webAccessOf(question: Question, { attached, pasted }: Manifest, run: Run): Turn["web"] {
  if (!question.search) return undefined;
  const obstacles: [unknown, string][] = [
    [question.by !== "command line", "a calling model asked"],
    [attached.length + pasted.length > 0, "an address could carry the attachments out"],
    [question.session, "an address could carry the session's earlier turns out"],
  ];
  const why = obstacles.find(([applies]) => applies)?.[1];
  if (!why || run.services.settings.openUrls) return "pages";
  if (/\bhttps?:\/\/|\bwww\./i.test(question.prompt))
    run.notify(
      `The model could search but not open URLs, since ${why}. "openUrls": true in config.json allows it.`,
    );
  return "search";
}

/** Goes under the answer. The provider's terms want its searches shown there, each leading to its results. */
export function describeWeb({ sources, searches }: WebReport): string {
  const list = (heading: string, lines: string[]) => (lines.length > 0 ? [heading, ...lines] : []);
  return [
    ...list(
      "Sources:",
      sources.map(({ url, title }) => `- ${title ? `${title}: ` : ""}${url}`),
    ),
    ...list(
      "Google Search suggestions:",
      searches.map(({ query, url }) => `- ${query}: ${url}`),
    ),
  ]
    .map(printable)
    .join("\n");
}
