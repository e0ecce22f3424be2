import { setTimeout as sleep } from "node:timers/promises";
import { type Backend, serverWith } from "../backend.ts";
import { GRAVLOCK, peer } from "../contenders.ts";
import { atMost, type Finding, timesFaster } from "../row.ts";
import { interleave, median, timeOf } from "../sample.ts";
import type { Server } from "../server.ts";

const AGY: Backend = { name: "agy", startupMs: 2000, answerMs: 200 };
const PAUSE_MS = 3000;
const ROUNDS = 3;

export async function agyRepeat(): Promise<Finding[]> {
  await using us = await serverWith(GRAVLOCK, AGY);
  await using them = await serverWith(peer("gemini-mcp"), AGY);
  const [ourFirst, theirFirst] = [await timeOf(us.ask), await timeOf(them.ask)];
  const [ours, theirs] = await interleave(
    ROUNDS,
    () => afterPause(us),
    () => afterPause(them),
  );
  return [
    timesFaster(5, {
      measure: "Repeat call on agy, after a 3 s pause",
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

async function afterPause(server: Server): Promise<number> {
  await sleep(PAUSE_MS);
  return timeOf(server.ask);
}
