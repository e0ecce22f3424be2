import { z } from "zod";
import { GravlockError } from "../../../core/errors.ts";
import { parseJson } from "../../../formats/json.ts";
import type { Channel } from "../channel.ts";
import { parseHandle, resumeIn } from "../conversation.ts";
import type { Cli } from "../launch.ts";
import { MESSAGE_LIMITS } from "../limits.ts";
import { hasSystemPolicies } from "../policy.ts";
import { probe } from "../probe.ts";
import { runHeadless } from "./run.ts";

const listSchema = z.array(z.object({ modelId: z.string() }));
const AGENT_MENTION = /@(generalist|codebase_investigator|cli_help)\b/;
const NO_POLICY = "This Gemini CLI takes no policy file, so its tools cannot be limited.";
const UPDATE = "Update Gemini CLI to a build that has --acp.";

/** For builds without ACP: one process for each turn. `flags` are those in the build's help. */
export function headlessChannel(cli: Cli, flags: ReadonlySet<string>): Channel {
  if (!flags.has("--output-format")) {
    const reason = "This Gemini CLI is too old: it has no output that a program can check.";
    throw new GravlockError("unsupported", reason, 'Update it with "npm install -g @google/gemini-cli".');
  }
  const usable = hasSystemPolicies(cli.system.host.platform) ? ["--policy"] : ["--admin-policy", "--policy"];
  const policyFlag = usable.find((flag) => flags.has(flag));
  const isConfined = policyFlag !== undefined;
  let models: string[] | undefined;
  return {
    capabilities: {
      channel: "stream-json",
      maxTextBytes: MESSAGE_LIMITS.maxTextBytes,
      mediaTypes: [],
      maxMediaBytes: 0,
      readsWorkspace: isConfined,
      confinedBy: isConfined ? "policy file" : undefined,
    },

    async models(signal) {
      if (flags.has("--list-models")) models ??= await listModels(cli, signal);
      return models;
    },

    run(turn, answer, gate) {
      if (!isConfined && turn.access.kind === "edit")
        throw new GravlockError("unsupported", NO_POLICY, UPDATE);
      if (!isConfined) answer.notices.push(`${NO_POLICY} It ran in an empty folder. ${UPDATE}`);
      const [agent] = AGENT_MENTION.exec(turn.text) ?? [];
      if (agent)
        answer.notices.push(`Gemini CLI may have taken ${agent} as a request for its agent of that name.`);
      const earlier = turn.conversation === undefined ? undefined : parseHandle(turn.conversation);
      const run = () =>
        runHeadless(cli, flags, { turn, answer, gate: gate?.url, policyFlag, resumed: earlier?.id });
      return earlier ? resumeIn(cli.folder, earlier, cli.system.host, run) : run();
    },
  };
}

async function listModels(cli: Cli, signal: AbortSignal): Promise<string[] | undefined> {
  const listed = await probe(cli, ["--list-models", "--output-format", "json"], signal);
  return listSchema.safeParse(parseJson(listed ?? "")).data?.map(({ modelId }) => modelId);
}
