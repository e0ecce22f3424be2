import { GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import type { Access, Reply, Turn } from "../backend.ts";
import { DEFAULT_AGENT } from "../models.ts";
import { inBackground } from "./background.ts";
import { Calls, PREFIX } from "./calls.ts";
import type { ApiClient } from "./client.ts";
import { converse } from "./converse.ts";
import type { Environments } from "./environments.ts";
import { withNotices } from "./failures.ts";

const SANDBOX_INSTRUCTION =
  "Your sandbox starts empty with each message and is deleted afterwards. The user never sees its files.";
// The agent's own file tools come with its environment, and cannot be turned off.
const LOCAL_INSTRUCTION = `${SANDBOX_INSTRUCTION} The user's project is not in it. Reach the project only through the functions whose names start with ${PREFIX}, and give them paths relative to its root. A change made with any other tool is lost.`;

/** Google's tools to offer beside ours. With `none` the agent keeps its defaults. */
const HOSTED_TOOLS: Record<Exclude<Access["kind"], "none">, readonly string[]> = {
  read: ["google_search", "code_execution"],
  "run-code": ["google_search"],
  edit: ["google_search"],
};

const WRITERS = [
  "write_to_file",
  "write_file",
  "replace_file_content",
  "multi_replace_file_content",
  "delete_file",
];
const SHELLS = ["code_execution", "run_command", "execute_bash"];
const READERS = ["view_file", "read_file", "list_dir", "list_files", "find_by_name", "grep_search"];

/**
 * A turn with the managed agent, in a sandbox that lasts for this turn alone. The conversation does not need
 * it: a later turn names the last interaction and gets a new sandbox, and the work itself is on our stage.
 */
export async function runAgentTurn(
  turn: Turn,
  client: ApiClient,
  settings: Settings,
  environments: Environments,
): Promise<Reply> {
  const { access, signal } = turn;
  const agent = turn.model ?? settings.agent ?? DEFAULT_AGENT;
  const calls = new Calls(access, [...READERS, ...WRITERS, ...SHELLS]);
  turn.onEvent({ type: "status", message: "Preparing a sandbox at Google" });
  // An agent that can read the project should have no way to send it elsewhere.
  const environment = await environments.create(
    client,
    access.kind === "none" ? {} : { network: "disabled" },
    signal,
  );
  const constants = ({ left }: { left: number }) => ({
    agent,
    environment,
    ...toolsOf(access, calls),
    // The agent loops over its own tools within one interaction, where only Google can count.
    ...(agent.startsWith("antigravity") && {
      agent_config: { type: "antigravity", max_total_tokens: left },
    }),
  });
  const channel = { client, constants, exchange: inBackground };
  const outcome = await converse(turn, calls, channel, settings).catch(toGravlockError);
  const leftover = await environments.remove(client, environment);
  const notices = [sandboxNotice(access, calls), leftover].filter((notice) => notice !== undefined);
  if (outcome instanceof GravlockError) throw withNotices(outcome, notices);
  return { ...outcome, model: outcome.model ?? agent, notices: [...outcome.notices, ...notices] };
}

function toolsOf({ kind }: Access, calls: Calls): Record<string, unknown> {
  if (kind === "none") return { system_instruction: SANDBOX_INSTRUCTION };
  const hosted = HOSTED_TOOLS[kind].map((type) => ({ type }));
  return { system_instruction: LOCAL_INSTRUCTION, tools: [...hosted, ...calls.declarations] };
}

function sandboxNotice({ kind }: Access, { ran }: Calls): string | undefined {
  // Running code is an ordinary way to answer a question, but in a task it may be where the work went.
  const used = (kind === "edit" ? [...WRITERS, ...SHELLS] : WRITERS).filter((name) => ran.atGoogle.has(name));
  if (used.length === 0) return undefined;
  const workedHere = [...ran.here].some((name) => !READERS.includes(name));
  const upshot = workedHere ? "That part of its work was not delivered." : "Nothing was delivered locally.";
  return `The agent used ${used.join(", ")} in Google's sandbox, whose files are not kept. ${upshot}`;
}
