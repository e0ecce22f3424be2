import { z } from "zod";
import { GravlockError } from "../../../core/errors.ts";
import { parseJson } from "../../../formats/json.ts";
import type { Channel } from "../channel.ts";
import { parseHandle, resumeIn } from "../conversation.ts";
import type { Cli } from "../launch.ts";
import { MESSAGE_LIMITS } from "../limits.ts";
import { probe } from "../probe.ts";
import { planRun, policyFlagOf } from "./plan.ts";
import { runHeadless } from "./run.ts";

const listSchema = z.array(z.object({ modelId: z.string() }));

/** For builds without ACP: one process for each turn. `flags` are those in the build's help. */
export function headlessChannel(cli: Cli, flags: ReadonlySet<string>): Channel {
  if (!flags.has("--output-format")) {
    const reason = "This Gemini CLI is too old: it has no output that a program can check.";
    throw new GravlockError("unsupported", reason, 'Update it with "npm install -g @google/gemini-cli".');
  }
  const isConfined = policyFlagOf(cli, flags) !== undefined;
  let models: string[] | undefined;
  return {
    capabilities: {
      channel: "stream-json",
      maxTextBytes: MESSAGE_LIMITS.maxTextBytes,
      mediaTypes: [],
      maxMediaBytes: 0,
      readsWorkspace: isConfined,
      // In its sandbox, the headless CLI would move the prompt to a command line.
      runsCode: false,
      confinedBy: isConfined ? "policy file" : undefined,
    },

    async models(signal) {
      if (flags.has("--list-models")) models ??= await listModels(cli, signal);
      return models;
    },

    run(turn, answer) {
      const plan = planRun(cli, flags, turn);
      answer.notices.push(...plan.notices);
      const earlier = turn.conversation === undefined ? undefined : parseHandle(turn.conversation);
      const run = () => runHeadless(cli, flags, { turn, plan, answer, resumed: earlier?.id });
      return earlier ? resumeIn(plan.folder, earlier, cli.system.host, run) : run();
    },
  };
}

async function listModels(cli: Cli, signal: AbortSignal): Promise<string[] | undefined> {
  const listed = await probe(cli, ["--list-models", "--output-format", "json"], signal);
  return listSchema.safeParse(parseJson(listed ?? "")).data?.map(({ modelId }) => modelId);
}
