import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { THINKING_LEVELS } from "../../core/runtime.ts";
import {
  files,
  maxCost,
  model,
  models,
  optionalText,
  requireOneOf,
  words,
  workspace,
} from "../common-arguments.ts";
import { argument, defineTask, type Face } from "../task.ts";

/** The runs that start a conversation for `--continue`. */
const CONVERSING = ["ask", "propose", "brainstorm"];

const CLASHES = [
  ["search", "sandbox", "A model that searches the web cannot also run code on the workspace."],
  ["search", "changeMode", "A model that searches the web cannot also propose edits."],
  ["schema", "changeMode", "Edits have a form of their own, so they take no schema."],
  ["models", "changeMode", "Edits come from one model, so changeMode cannot go with models."],
  ["models", "session", "A session is one model's, so it cannot go with models."],
  ["models", "continue", "A session is one model's, so it cannot go with models."],
  ["models", "dryRun", "A dry run shows what one model would be sent, so it cannot go with models."],
] as const;

export const askTask = defineTask({
  name: "ask",
  arguments: z.object({
    prompt: argument(
      words,
      "The question. Piped input is attached to it, or is the question if there is none",
      {
        brief: "The question. Attach with @file, @dir, @src/**/*.ts or @file:10-40",
      },
    ),
    model,
    models,
    sandbox: argument(z.boolean().default(false), "Let the model run code on a disposable copy", {
      brief: "Let it run code on a copy",
    }),
    changeMode: argument(z.boolean().default(false), "Get checked edits, stored as a change"),
    files,
    exclude: argument(z.array(words).optional(), "Keep what this matches out of folders and globs", {
      brief: "Globs to leave out",
      placeholder: "glob",
    }),
    search: argument(z.boolean().optional(), "Let the model search the web, and list its sources", {
      brief: "Search the web",
    }),
    thinking: argument(z.enum(THINKING_LEVELS).optional(), "How hard the model thinks", {
      brief: "",
      placeholder: "level",
    }),
    schema: argument(optionalText, "Answer in JSON, checked against this JSON Schema", {
      brief: "JSON Schema file for the answer",
      placeholder: "file",
    }),
    session: argument(optionalText, "Continue the conversation with this id", {
      brief: "Conversation to continue",
      placeholder: "id",
    }),
    continue: argument(z.boolean().optional(), "Continue this workspace's latest conversation", {
      only: "command",
      short: "c",
    }),
    dryRun: argument(
      z.boolean().optional(),
      "Print what would be sent, with tokens and cost by folder, and send nothing",
      { brief: "Only size and cost" },
    ),
    maxCost,
    workspace,
  }),
  command: {
    description: "Ask about files: gravlock ask '@src explain the error handling'",
    positional: "prompt",
    piped: true,
    settings: ["backend", "root"],
  },
  tool: {
    name: "ask-gemini",
    description:
      "Ask Gemini about files or a codebase of any size, without filling your own context. It can also search and read the project by itself. It changes no files.",
    annotations: { readOnlyHint: true, openWorldHint: true },
    fetchesPages: true,
  },
  async run(args, face) {
    const { prompt, changeMode, models } = args;
    const question = { ...args, pasted: face.pasted, by: face.by };
    refuseClashes(args);
    requireOneOf(args, ["model", "models"], "who answers");
    const workspace = face.workspace(args.workspace);

    if (args.continue) question.session = await latestSession(face, args.session, workspace);
    if (args.dryRun) {
      const { dryRun, presentDryRun } = await import("./dry-run.ts");
      const { inDryRun } = await import("../dry-run.ts");
      const options = { kind: "ask", workspace, maxCost: args.maxCost };
      const unsent = await inDryRun(face, options, (run) => dryRun(question, run));
      return face.show(unsent, presentDryRun(unsent, face.by));
    }
    const { howToApplyEdits, presentAnswer, presentOpinions } = await import("./present.ts");
    if (changeMode) {
      const { propose } = await import("./change-mode/index.ts");
      const { presentProposal } = await import("./change-mode/present.ts");
      const { exitOf } = await import("../../present/report.ts");
      return face.record({
        kind: "propose",
        workspace,
        prompt,
        maxCost: args.maxCost,
        work: (run) => propose(question, run),
        present: (proposal) => ({
          ...presentProposal(proposal, () => howToApplyEdits(proposal, face.by)),
          exit: exitOf(proposal.delivery, true),
        }),
      });
    }
    if (models) {
      const { askEach } = await import("./opinions.ts");
      return face.record({
        workspace,
        prompt,
        maxCost: args.maxCost,
        work: (run) => askEach(question, models, run),
        present: presentOpinions,
      });
    }
    const { ask } = await import("./index.ts");
    return face.record({
      workspace,
      prompt,
      maxCost: args.maxCost,
      // JSON may yet be corrected, and sources have to follow their answer.
      streams: !args.schema && !args.search,
      work: (run) => ask(question, run),
      // gemini-mcp-tool's prefix, which prompts have come to rely on.
      present: (answer) => presentAnswer(answer, face.by === "caller" ? "Gemini response:\n" : ""),
    });
  },
});

function refuseClashes(args: Record<string, unknown>): void {
  const reason = CLASHES.find(([one, other]) => args[one] && args[other])?.[2];
  if (reason)
    throw new GravlockError("invalid_usage", reason, "Ask for one, and follow it up with the other.");
}

async function latestSession(
  { services }: Face,
  named: string | undefined,
  workspace: string | undefined,
): Promise<string> {
  if (named) {
    const reason = "--continue and --session both choose a conversation.";
    throw new GravlockError("invalid_usage", reason, "Give one.");
  }
  const { sessions, runs } = await services.ledger();
  const session = await sessions.latest(workspace ?? null);
  const recent = await runs.list({ within: workspace ? [workspace] : [], orNoWorkspace: !workspace });
  const last = recent
    .filter((run) => run.workspace === (workspace ?? null) && CONVERSING.includes(run.kind))
    .find((run) => run.session || run.status === "done");
  // The conversation before it is about something else.
  if (last && !last.session) {
    const reason = `The last question here (run ${last.id}) left no one conversation to continue, as with an upload or --models.`;
    const earlier = session ? ` The one before it is ${session.id}.` : "";
    throw new GravlockError(
      "unknown_session",
      reason,
      `Ask afresh, or choose a conversation with --session.${earlier}`,
    );
  }
  if (session) return session.id;
  const reason = "This workspace has no conversation yet.";
  throw new GravlockError("unknown_session", reason, "Ask without --continue first.");
}
