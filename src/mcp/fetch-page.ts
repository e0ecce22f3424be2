import type { Paged } from "../present/pages.ts";
import { storedReply, visibleJobs, visibleRuns } from "./stored-runs.ts";
import type { Call, ToolReply } from "./tool.ts";

/** One page of an earlier reply. The failures keep gemini-mcp-tool's wording. */
export async function fetchPage(call: Call, key: string, index: number, keyName: string): Promise<ToolReply> {
  const refuse = (text: string) => ({ text: `❌ ${text}`, isError: true });
  if (!/^[a-f0-9]{8}$/.test(key)) {
    return refuse(`Invalid ${keyName} format. Copy the 8 characters from the end of the chunk before.`);
  }
  const reply = await replyWithKey(call, key);
  if (!reply)
    return refuse(
      `Cache miss: no reply within this server's roots has the key ${key}, or it has expired. Ask again.`,
    );
  const text = reply.pages[index - 1];
  if (text !== undefined) return { text };
  return refuse(`Invalid chunk index: ${index}\n\nAvailable chunks: 1 to ${reply.pages.length}`);
}

async function replyWithKey(call: Call, key: string): Promise<Paged | undefined> {
  const [job] = visibleJobs(call, key);
  if (job) return call.jobs.isRunning(job) ? undefined : job.reply;
  const [run, twin] = await visibleRuns(call, { idPrefix: key, limit: 2 });
  return run && !twin ? storedReply(call, run) : undefined;
}
