import { expect, test } from "vitest";
import { replyTo } from "../../src/present/reply.ts";

test.each(["", "x"])("a long reply is stored in pages and whole, with no character split (%j)", (lead) => {
  const text = `${lead}${"😀".repeat(40_000)}"\\\n`;
  const ending = { run: "0123456789abcdef", result: text, notices: [] };
  const { paged, stored } = replyTo("ask", ending, (result) => ({ blocks: [result] }), 10_000);
  expect(JSON.parse(stored)).toEqual({ ...paged, whole: text });
});
