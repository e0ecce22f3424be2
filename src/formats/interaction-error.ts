import { z } from "zod";
import { parseJson } from "./json.ts";

/** An error in Google's words. */
export type ApiProblem = z.infer<typeof problemSchema>;

const detailSchema = z.object({
  reason: z.string().optional(),
  retryDelay: z.string().optional(),
  violations: z.array(z.object({ quotaId: z.string().optional() })).optional(),
});

/** The Interactions API has a word for `code`. Google's front end has a number, a `status` and `details`. */
export const problemSchema = z.object({
  code: z.union([z.string(), z.number()]).nullish(),
  status: z.string().nullish(),
  message: z.string().nullish(),
  details: z.array(detailSchema.catch({})).optional().catch(undefined),
});

const bodySchema = z.object({ error: problemSchema });

/** The problem in the body of a failed request. A body in no known shape, such as a proxy's page, is the message. */
export function readProblem(body: string): ApiProblem {
  // The error of a streaming request may come as a server-sent event, or from the front end in an array.
  const data = body.match(/(?<=^data:).*/gm)?.join("\n");
  const [json] = [parseJson(data ?? body)].flat();
  return bodySchema.safeParse(json).data?.error ?? { message: body };
}
