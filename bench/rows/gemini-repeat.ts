import { serverWith } from "../backend.ts";
import { GRAVLOCK, peer } from "../contenders.ts";
import { atMost, type Finding, timesFaster } from "../row.ts";
import { interleave, median, timeOf } from "../sample.ts";

const ROUNDS = 7;

export async function geminiRepeat(): Promise<Finding[]> {
  await using us = await serverWith(GRAVLOCK, { name: "gemini" });
  await using them = await serverWith(peer("gemini-mcp"), { name: "gemini" });
  const [ourFirst, theirFirst] = [await timeOf(us.ask), await timeOf(them.ask)];
  const [ours, theirs] = await interleave(
    ROUNDS,
    () => timeOf(us.ask),
    () => timeOf(them.ask),
  );
  return [
    timesFaster(20, {
      measure: "Repeat call on the real Gemini CLI",
      ours: median(ours),
      against: ["gemini-mcp-tool", median(theirs)],
    }),
    atMost(undefined, {
      measure: "The first call",
      ours: ourFirst,
      against: ["gemini-mcp-tool", theirFirst],
    }),
  ];
}
