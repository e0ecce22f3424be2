import type { Capabilities, Reply, Turn } from "../backend.ts";
import type { Answer } from "./answer.ts";
import type { GateServer } from "./gate-server.ts";

/** One way of talking to the CLI. */
export interface Channel {
  capabilities: Omit<Capabilities, "choosesModel" | "defaultModel" | "continuesConversations" | "runsCode">;
  models(signal: AbortSignal): Promise<string[] | undefined>;
  run(turn: Turn, answer: Answer, gate: GateServer | undefined): Promise<Reply>;
}
