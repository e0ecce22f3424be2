import { excerpt } from "../../core/wording.ts";
import type { RunScope } from "../../gate/scope.ts";
import type { EventBody, LedgerEvent } from "../../ledger/ledger.ts";
import { describeCheck } from "../../present/report.ts";
import type { Report } from "../../runs/report.ts";

// What a delegation puts on record for the run that may go on from it.

/** The arguments that carry over. `by` is whose authority the check has. */
export type Choices = Omit<Extract<EventBody, { type: "request" }>, "type">;

const MAX_WORDS_CHARS = 20_000;

export function recordChoices({ recorder }: RunScope, choices: Choices): Promise<void> {
  const { by, verify, noVerify, expect, junit, model } = choices;
  return recorder.after({ type: "request", by, verify, noVerify, expect, junit, model }, {});
}

export function recordSummary(
  { recorder }: RunScope,
  { verify, summary }: Pick<Report, "verify"> & { summary: string },
  ending: Omit<Extract<EventBody, { type: "summary" }>, "type">,
): Promise<void> {
  const words = summary && `The agent's last words:\n${excerpt(summary, MAX_WORDS_CHARS)}`;
  const text = [describeCheck(verify), words].filter(Boolean).join("\n\n");
  return recorder.after({ type: "summary", ...ending }, { summary: text });
}

/** Makes a candidate's choices, last check and summary its parent's too, since its change now is. */
export async function recordAsOwn({ ledger, recorder }: RunScope, candidate: string): Promise<void> {
  const events = await ledger.events.of(candidate);
  for (const type of ["request", "verify", "summary"] as const) {
    const event = lastOf(events, type);
    if (!event) continue;
    const content: Record<string, string> = {};
    for (const name of Object.keys(event.content))
      content[name] = (await ledger.events.content(event, name)) ?? "";
    await recorder.after(event.body, content);
  }
}

/** A run that is no delegation, or is from an older release, has only its check to tell. */
export function choicesIn(events: readonly LedgerEvent[]): Choices | undefined {
  const request = lastOf(events, "request")?.body;
  if (request) return request;
  const check = lastOf(events, "verify")?.body;
  if (!check || check.chosenBy === "config" || check.chosenBy === "project") return undefined;
  return { verify: check.command, by: check.chosenBy === "command line" ? "command line" : "caller" };
}

/** A request's choices, over those that carry over. A check has the lesser authority of the two who asked for it. */
export function withCarried(own: Choices, carried: Choices | undefined): Choices {
  if (!carried) return own;
  const model = own.model ?? carried.model;
  if (own.noVerify) return { ...own, model };
  const isInherited = own.verify === undefined && carried.verify !== undefined;
  return {
    by: isInherited && carried.by === "caller" ? "caller" : own.by,
    verify: own.verify ?? carried.verify,
    noVerify: (own.verify ?? own.expect ?? own.junit) === undefined ? carried.noVerify : undefined,
    expect: own.expect ?? carried.expect,
    junit: own.junit ?? carried.junit,
    model,
  };
}

export function lastOf<Type extends EventBody["type"]>(events: readonly LedgerEvent[], type: Type) {
  type Wanted = LedgerEvent & { body: Extract<EventBody, { type: Type }> };
  return events.findLast((event): event is Wanted => event.body.type === type);
}
