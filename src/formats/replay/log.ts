import type { ToolCall } from "../../core/actions.ts";

/** A recorded agent run, whichever way it was saved. */
export interface Log {
  format: "calls" | "interaction" | "stream" | "transcript" | "transcript_full";
  calls: LoggedCall[];
  /** The provider's last word on the run. */
  status: string | null;
  /** The managed agents that took part. */
  agents: string[];
  notices: string[];
}

export interface LoggedCall {
  call: ToolCall;
  /** The arguments whose values the log cut short. */
  truncated: string[];
  interaction?: string;
}
