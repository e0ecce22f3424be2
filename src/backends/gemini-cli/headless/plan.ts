import { GravlockError } from "../../../core/errors.ts";
import type { Turn } from "../../backend.ts";
import type { Cli } from "../launch.ts";
import { hasSystemPolicies, toolsFor } from "../policy.ts";
import { NO_SANDBOX, readOnly } from "../sandbox.ts";

/** Where a headless run stands, what it may use, and what it cannot promise. */
export interface Plan {
  folder: string;
  /** A folder that it may read without standing in it, so that none of its settings apply. */
  included?: string;
  tools: string[];
  notices: string[];
}

// Headless, the CLI takes any @word for a file in its folders, attaches the nearest match and respaces the text.
const EXPANDABLE = /@\S/;
const AGENT_MENTION = /@(generalist|codebase_investigator|cli_help)\b/;
const UPDATE = "Update Gemini CLI to a build that has --acp.";

export function planRun(cli: Cli, flags: ReadonlySet<string>, turn: Turn): Plan {
  const plan = planAccess(cli, policyFlagOf(cli, flags) !== undefined, readOnly(turn));
  if (turn.access.kind === "run-code") plan.notices.push(NO_SANDBOX);
  const [agent] = AGENT_MENTION.exec(turn.text) ?? [];
  if (agent) plan.notices.push(`Gemini CLI may have taken ${agent} as a request for its agent of that name.`);
  return plan;
}

export function policyFlagOf({ system }: Cli, flags: ReadonlySet<string>): string | undefined {
  const usable = hasSystemPolicies(system.host.platform) ? ["--policy"] : ["--admin-policy", "--policy"];
  return usable.find((flag) => flags.has(flag));
}

function planAccess(cli: Cli, hasPolicy: boolean, { access, text }: Turn): Plan {
  const alone = (...notices: string[]) => ({ folder: cli.emptyFolder, tools: [], notices });
  if (!hasPolicy) {
    const reason = "This Gemini CLI takes no policy file, so its tools cannot be limited.";
    if (access.kind === "edit") throw new GravlockError("unsupported", reason, UPDATE);
    return alone(`${reason} It ran in an empty folder. ${UPDATE}`);
  }
  if (access.kind === "none") return alone();
  const tools = toolsFor(access);
  if (access.kind === "edit") {
    const notices = [
      "Without ACP, Gemini CLI writes to the stage by itself, so policy judged only the final diff.",
      ...(EXPANDABLE.test(text) ? ["It may also have attached files for @words in the message."] : []),
    ];
    return { folder: access.folder, tools, notices };
  }
  const withheld = (why: string) => alone(`The model could not browse the workspace: ${why}. ${UPDATE}`);
  if (EXPANDABLE.test(text)) return withheld("Gemini CLI would have rewritten the @words in the message");
  if (access.folder.includes(",")) return withheld("Gemini CLI would have split its path at the comma");
  return { folder: cli.emptyFolder, included: access.folder, tools, notices: [] };
}
