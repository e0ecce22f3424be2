import { z } from "zod";
import { optional, text, words } from "../fields.ts";
import { spelled, tool } from "../tool.ts";
import { labelled } from "./labels.ts";

const someTexts = z.array(words).min(1, "must not be empty");

export const googleSearch = tool(labelled({ queries: someTexts }), ({ queries }) => ({
  kind: "web",
  queries,
  urls: [],
}));

export const urlContext = tool(labelled({ urls: someTexts }), ({ urls }) => ({
  kind: "web",
  queries: [],
  urls,
}));

export const searchWeb = tool(labelled({ query: words, domain: optional(text) }), ({ query, domain }) => ({
  kind: "web",
  queries: [domain ? `${query} site:${domain}` : query],
  urls: [],
}));

export const readUrlContent = spelled(
  tool(labelled({ Url: words }), ({ Url }) => ({ kind: "web", queries: [], urls: [Url] })),
  { URL: "Url" },
);
