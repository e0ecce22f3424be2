import { z } from "zod";
import type { ToolCall } from "../../core/actions.ts";
import { MAX_ANSWER_CHARS } from "../../core/limits.ts";
import { totalUsage, type Usage } from "../../core/runtime.ts";
import type { AgyEnvelope, AgyEvent, AgyStep } from "../../formats/agy-stream.ts";
import { startOf } from "../answer-text.ts";
import type { Access, Turn } from "../backend.ts";
import { TIMED_OUT } from "./failures.ts";
import type { LaunchPlan } from "./launch.ts";

/** Tools with which agy runs its own turn. They touch nothing of the user's. */
const HOUSEKEEPING = new Set([
  ...["finish", "manage_task", "manage_inbox", "manage_subagents", "send_message", "command_status"],
  ...["wait", "wait_5_seconds", "list_permissions"],
  ...["ask_permission", "ask_custom_permission", "ask_question"],
]);

/** The spelling before 1.5.2, and today's, which is the one that the `agy` dialect knows. */
const RENAMED = new Map<string, { name: string; args: Record<string, string> }>([
  ["view_file", { name: "read_file", args: { AbsolutePath: "Path" } }],
  ["write_to_file", { name: "write_file", args: { TargetFile: "Path", CodeContent: "Content" } }],
  [
    "replace_file_content",
    {
      name: "edit_file",
      args: { TargetFile: "Path", TargetContent: "Target", ReplacementContent: "Replacement" },
    },
  ],
]);

const fields = z.record(z.string(), z.unknown()).catch({});

/** What one agy process has printed in answer to a message. Text and tool calls are passed on as they come. */
export class AgyOutput {
  conversation: string | undefined;
  result: AgyEnvelope | undefined;
  /** The deltas so far. */
  streamed = "";
  /** Whatever was not JSON. */
  plain = "";
  /** Summed over the steps, and over every part of a split prompt. */
  usage: Usage | undefined;
  /** It printed JSON of its own, so `plain` is no answer. */
  printedJson = false;
  /** It took up the message. */
  began = false;
  /** Its latest step is a finished reply, not a tool, a subagent or an error. */
  endsInReply = false;
  /** The answer passed the limit. */
  overflowed = false;
  /** The message is not the prompt's last part, so the reply is only an acknowledgement. */
  interim = false;
  readonly #turn: Turn;
  readonly #showsDeltas: boolean;
  #heldBack = "";

  constructor(turn: Turn, showsDeltas: boolean) {
    this.#turn = turn;
    this.#showsDeltas = showsDeltas;
  }

  /** All that the model has said, from the best source for it. */
  get text(): string {
    const said = this.interim
      ? ""
      : this.result?.response || this.streamed || (this.printedJson ? "" : this.plain);
    return startOf(said, MAX_ANSWER_CHARS).replace(/\r?\n$/, "");
  }

  /** Starts on the next message. */
  expect(interim: boolean): void {
    this.interim = interim;
    this.result = undefined;
    this.endsInReply = false;
  }

  async add(event: AgyEvent): Promise<void> {
    if (event.type === "text") return this.#addPlain(event.text);
    if (event.type === "cut") this.overflowed = true;
    else this.printedJson = true;
    if (event.type === "init") this.conversation = event.conversation || undefined;
    if (event.type === "result") this.#addResult(event.result);
    if (event.type === "step") await this.#addStep(event.step);
  }

  #addPlain(text: string): void {
    this.plain += text.slice(0, MAX_ANSWER_CHARS + 2 - this.plain.length);
    this.overflowed ||= !this.printedJson && this.plain.length > MAX_ANSWER_CHARS + 1;
  }

  #addResult(result: AgyEnvelope): void {
    this.result = result;
    this.conversation ??= result.conversation_id || undefined;
    this.overflowed ||= result.response.length > MAX_ANSWER_CHARS + 1;
  }

  async #addStep(step: AgyStep): Promise<void> {
    // Until it holds a message, there is no conversation to pick up again.
    if (!this.began && this.conversation) this.#turn.onEvent({ type: "conversation", id: this.conversation });
    this.began = true;
    if (step.usage && step.state !== "ACTIVE") {
      this.usage = totalUsage(this.usage, step.usage);
      this.#turn.allowance.spend(step.usage);
    }
    if (step.step_type === "agent_response") {
      this.#addDelta(step.text_delta);
      this.endsInReply = step.state === "DONE";
    } else if (step.step_type === "error_message") {
      this.endsInReply = false;
      this.#turn.onEvent({ type: "status", message: "agy met an error, and may try again" });
    } else if (step.step_type === "subagent") {
      this.endsInReply = false;
      this.#turn.onEvent({ type: "status", message: "agy is using a subagent" });
    } else if (step.step_type === "tool") {
      this.endsInReply = false;
      await this.#addTool(step);
      if (step.state !== "ACTIVE") this.#turn.allowance.requireSome();
    }
  }

  #addDelta(whole: string): void {
    if (this.interim) return;
    const room = Math.max(0, MAX_ANSWER_CHARS - this.streamed.length);
    this.overflowed ||= whole.replace(/\n$/, "").length > room;
    const kept = startOf(whole, room);
    this.streamed += kept;
    // agy ends an answer with a newline of its own, so one is shown only when more follows.
    const unsent = this.#heldBack + kept;
    this.#heldBack = unsent.endsWith("\n") ? "\n" : "";
    const delta = unsent.slice(0, unsent.length - this.#heldBack.length);
    if (delta && this.#showsDeltas) this.#turn.onEvent({ type: "text", delta });
  }

  async #addTool({ state, tool_name: name, tool_info: info }: AgyStep): Promise<void> {
    if (state === "ACTIVE") return this.#turn.onEvent({ type: "status", message: `agy is using ${name}` });
    const error = state === "DONE" ? info?.error?.message : info?.error?.message || `It ended as ${state}.`;
    await reportCall(this.#turn.access, { name, args: info?.parameters }, error);
  }
}

/** Whether a result tells of a turn that ran to its end. */
export function isGoodResult({ result, endsInReply }: AgyOutput, plan: LaunchPlan): boolean {
  if (!result || result.finished_reason) return false;
  // A resumed turn repeats the error of an earlier one, so its own steps decide.
  const isStale = plan.conversation !== undefined && result.status === "ERROR" && endsInReply;
  return (
    result.status === "SUCCESS" ||
    (isStale && !TIMED_OUT.test(result.error) && result.error !== "interrupted")
  );
}

/** Puts a call that agy ran or turned down on the record. */
export async function reportCall(access: Access, call: ToolCall, error?: string): Promise<void> {
  if (access.kind === "none" || HOUSEKEEPING.has(call.name)) return;
  const renamed = RENAMED.get(call.name);
  const names = new Map(Object.entries(renamed?.args ?? {}));
  const args = Object.entries(fields.parse(call.args)).map(([name, value]) => [
    names.get(name) ?? name,
    value,
  ]);
  await access.tools.observe({ name: renamed?.name ?? call.name, args: Object.fromEntries(args) }, { error });
}
