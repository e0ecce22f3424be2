import { z } from "zod";
import type { WebReport } from "../core/message.ts";
import { answerSteps, type InteractionStep, parseWire } from "./interaction.ts";

// JSON made from protocol buffers may leave a zero out.
const offset = z.coerce.number().default(0);
const annotationsSchema = z
  .array(
    z.object({
      url: z.string().nullish(),
      title: z.string().nullish(),
      start_index: offset,
      end_index: offset,
    }),
  )
  .nullish();
const queriesSchema = z.object({ queries: z.array(z.string()) });
const resultsSchema = z.array(
  z.object({
    url: z.string().nullish(),
    status: z.string().nullish(),
    search_suggestions: z.string().nullish(),
  }),
);

/** What the steps of a turn tell of its searches, and of the pages behind its answer. */
export function readGrounding(steps: readonly InteractionStep[]): WebReport & { unread: string[] } {
  const ofType = (type: string) => steps.filter((step) => step.type === type);
  const resultsOf = (type: string) =>
    ofType(type).flatMap(({ result }) => resultsSchema.safeParse(result).data ?? []);
  const queries = ofType("google_search_call").flatMap(
    (step) => queriesSchema.safeParse(step.arguments).data?.queries ?? [],
  );
  // A page may be tried twice, and the last try counts.
  const pages = new Map(resultsOf("url_context_result").map(({ url, status }) => [url, status]));
  return {
    sources: sourcesOf(answerSteps(steps)),
    searches: [...new Set(queries)].map((query) => ({
      query,
      url: `https://www.google.com/search?${new URLSearchParams({ q: query })}`,
    })),
    suggestionsHtml: resultsOf("google_search_result").flatMap((result) => result.search_suggestions ?? []),
    unread: [...pages].flatMap(([url, status]) => (status === "success" ? [] : `${url} (${status})`)),
  };
}

/** Offsets count bytes within one block, so callers get the words themselves. */
function sourcesOf(steps: readonly InteractionStep[]): WebReport["sources"] {
  const sources = new Map<string, WebReport["sources"][number]>();
  for (const { text, annotations } of steps.flatMap((step) => step.content ?? [])) {
    const bytes = Buffer.from(text ?? "");
    const cited = parseWire(annotationsSchema, annotations, "list of sources") ?? [];
    for (const { url, title, start_index: start, end_index: end } of cited) {
      if (!url) continue;
      const source = sources.get(url) ?? { url, title: title ?? null, passages: [] };
      sources.set(url, source);
      const passage = bytes.toString("utf8", start, end);
      if (passage) source.passages.push(passage);
    }
  }
  return [...sources.values()];
}
