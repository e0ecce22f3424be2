import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { defineTool } from "../tool.ts";

export const fetchChunk = defineTool({
  name: "fetch-chunk",
  description: "Get another page of a long reply.",
  arguments: z.object({
    cacheKey: z.string().describe("From the end of the page before"),
    chunkIndex: z.number().min(1).describe("The page, from 1"),
  }),
  annotations: { readOnlyHint: true, openWorldHint: false },
  hasPrompt: true,
  run: async ({ cacheKey, chunkIndex }, open) =>
    (await import("../fetch-page.ts")).fetchPage(await open(), cacheKey, chunkIndex, "cacheKey"),
});

export const job = defineTool({
  name: "job",
  description: "Wait for, cancel or list calls that returned a job id.",
  arguments: z.object({
    id: z.string().trim().optional().describe("Not needed for list"),
    action: z.enum(["wait", "cancel", "list"]).default("wait"),
  }),
  // Cancelling changes something, though nothing of the user's.
  annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
  async run({ id, action }, open) {
    const { cancelJob, listJobs, waitForJob } = await import("../job-actions.ts");
    if (action === "list") return listJobs(await open());
    if (id && /^[a-f0-9]{16}$/.test(id))
      return (action === "wait" ? waitForJob : cancelJob)(await open(), id);
    const reason = `Invalid arguments for job: id: ${action} needs the 16 characters after "job:".`;
    throw new GravlockError("invalid_arguments", reason, 'action="list" shows the ids.');
  },
});
