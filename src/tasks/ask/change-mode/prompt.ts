import { fenced } from "../../../formats/edit-blocks/index.ts";
import type { Question } from "../index.ts";
import type { RefusedEdit } from "./validate.ts";

const INSTRUCTIONS = `Answer the request below with edits. Do not change any file yourself: a program reads your reply, checks each edit against the real files and keeps those that match. Write each edit like this:

**FILE: <path>:<line>**
\`\`\`\`
OLD:
<the lines to replace>
NEW:
<the lines to put in their place>
\`\`\`\`

- <path> starts at the project's root. <line> is where OLD starts, in the file as it is before any of your edits.
- Copy OLD from the file character for character, indentation included. Use whole lines, and enough of them to occur only once. Never shorten OLD or NEW with "...".
- Give each edit its own header and fence, and do not let two edits overlap.
- Fence with four backticks, or with more if the code has a run of four.
- To delete text, leave NEW empty. To create a file, leave OLD empty. To insert, put a neighbouring line in both.
- A gravlock-redacted marker stands for a secret. Keep it out of OLD and NEW.
- Put anything that the user should know outside the blocks, briefly. If nothing should change, say why and write no block.

The request:
`;

/** What to gather for a request for edits. Only the user's own words can refer to files. */
export function editRequest(question: Question): Question & { filePrefix: true; forEdits: true } {
  return {
    ...question,
    prompt: INSTRUCTIONS + question.prompt,
    scan: [question.prompt],
    filePrefix: true,
    forEdits: true,
  };
}

export function repairPrompt(refusals: readonly RefusedEdit[]): string {
  return [
    "These edits of yours were refused. Any others were kept, so do not repeat them.",
    ...refusals.map(
      ({ block, code, reason }) => `${fenced(block.raw.trimEnd())}\nRefused (${code}): ${reason}`,
    ),
    "Send one corrected block for each, in the same format, with line numbers as they were before any edit. If one cannot be corrected, leave it out and say why. There is no further try.",
  ].join("\n\n");
}

/** For a model that has forgotten the first turn. */
export function retold(prompt: string, reply: string, repair: string): string {
  return [prompt, `You have already replied:\n${fenced(reply)}`, repair].join("\n\n");
}
