import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { refusalOf } from "../changes/judge.ts";
import type { DialectName, Step, ToolCall } from "../core/actions.ts";
import type { Outcome } from "../core/change.ts";
import type { GravlockError } from "../core/errors.ts";
import { excerpt } from "../core/wording.ts";
import { type Aim, aimOf } from "../dialects/index.ts";
import type { CallFacts, Content } from "../ledger/ledger.ts";
import { judge } from "../policy/index.ts";
import type { Desk } from "./desk.ts";
import { locate } from "./locate.ts";
import type { Findings } from "./prepare/hearing.ts";
import { actionText, faultsOf, isIncompatible, type Reading, readAs } from "./reading.ts";
import { rawText } from "./record.ts";
import type { Handled } from "./report.ts";
import { recordSecondReading } from "./second-reading.ts";

const MAX_QUEUED_PAYLOADS = 20;

/** One call on its way through the gate, and its record. */
export class Entry {
  readonly findings: Findings = {};
  readonly #call: ToolCall;
  readonly #reading: Reading;
  readonly #desk: Desk;
  readonly #index: number;
  readonly #takesEffectHere: boolean;
  #dialect: DialectName;
  #content: Content;

  constructor(call: ToolCall, reading: Reading, desk: Desk, takesEffectHere = true) {
    this.#call = call;
    this.#reading = reading;
    this.#desk = desk;
    this.#index = desk.nextCall();
    this.#content = { call: rawText(call) };
    this.#takesEffectHere = takesEffectHere;
    this.#dialect = reading.dialect;
  }

  /** The step that the call stands for. Throws if it stands for none. */
  async read(): Promise<Step> {
    const call = this.#call;
    if (this.#desk.functions.has(call.name))
      return { kind: "custom", name: call.name, args: call.args, raw: call };
    const { read, shadow, standby, onUnreadable } = this.#reading;
    let served = read ?? readAs(call, this.#dialect);
    let onTrial = shadow;
    if (isIncompatible(served.error)) {
      onUnreadable?.();
      const rescued = standby && readAs(call, standby.dialect);
      if (standby && rescued && !isIncompatible(rescued.error)) {
        this.#desk.notify(`${standby.for} could not read some calls, so ${standby.name} read them.`);
        onTrial = { name: standby.for, dialect: this.#dialect };
        [served, this.#dialect] = [rescued, standby.dialect];
      }
    }
    if (onTrial) await recordSecondReading({ call, index: this.#index, served }, onTrial, this.#desk);
    if (served.error) throw served.error;
    this.#content = { ...this.#content, action: actionText(served.step) };
    return served.step;
  }

  get #aim(): Aim | undefined {
    return this.#takesEffectHere ? aimOf(this.#call, this.#dialect) : undefined;
  }

  async recordIntent(more: Content | undefined): Promise<void> {
    await this.#desk.recorder.before({ type: "intent", ...this.#facts() }, { ...this.#content, ...more });
    this.#content = {};
  }

  /** What policy would have said to the file that a provider was stopped from editing. */
  objection(): GravlockError | undefined {
    const path = this.#aimedPath();
    const decision = path === undefined ? undefined : judge(this.#desk.policy, { kind: "edit", path });
    return decision?.verdict === "deny" ? refusalOf(decision) : undefined;
  }

  /** Whether the edit was of a file outside that is not there: a sandbox's own temp folder took the write. */
  hasVanished(): boolean {
    const path = this.#aimedPath();
    return path !== undefined && isAbsolute(path) && !existsSync(path);
  }

  async close(
    outcome: Outcome,
    end: { result: Handled["result"]; error?: GravlockError; message?: string },
  ): Promise<Handled> {
    const { result, error, message = error?.message } = end;
    const { recorder, tally } = this.#desk;
    const { id, name } = this.#call;
    this.findings.path ??= this.#aimedPath();
    const { diff, before, after, ...found } = this.findings;
    const faults = faultsOf(error);
    const report = withoutGaps({ id, name, outcome, code: error?.code, message, ...found, faults });
    const { rangeMismatch } = found;
    await recorder.after(
      { type: "result", ...this.#facts(), outcome, code: error?.code, faults, before, after, rangeMismatch },
      { ...this.#content, result: JSON.stringify(result), ...(diff && { diff }) },
    );
    tally.add(report, this.#aim?.kind);
    if (error && isIncompatible(error)) await this.#reportIncompatible(error);
    return withoutGaps({ ...report, isError: error !== undefined, result, diff, before, after });
  }

  async #reportIncompatible(error: GravlockError): Promise<void> {
    const { tally, recorder, ledger, run, queuesPayloads } = this.#desk;
    const unknown = error.faults.filter(({ problem }) => problem === "unknown").map(({ field }) => field);
    const what = excerpt(
      JSON.stringify(this.#call.name) + (unknown.length > 0 ? ` with ${unknown.join(", ")}` : ""),
      120,
    );
    if (
      !tally.addIncompatible(what) ||
      !queuesPayloads ||
      tally.evidence.incompatible.length > MAX_QUEUED_PAYLOADS
    )
      return;
    await recorder.attempt(() =>
      ledger.queue.add({ id: `${run}-${this.#index}`, kind: "payload", run, reason: error.reason }),
    );
  }

  /** The file that an edit names, even if the rest of the call makes no sense. */
  #aimedPath(): string | undefined {
    const aim = this.#aim;
    if (aim?.kind !== "edit" || aim.path === undefined) return undefined;
    try {
      return locate(this.#desk.place.root, this.#desk.paths, aim.path).relative;
    } catch {
      return aim.path;
    }
  }

  #facts(): CallFacts {
    const [dialect, { interaction }] = [this.#dialect, this.#reading];
    const { path, decision } = this.findings;
    return {
      index: this.#index,
      name: this.#call.name,
      callId: this.#call.id,
      interaction,
      dialect,
      path,
      decision,
    };
  }
}

function withoutGaps<T extends object>(value: T): T {
  for (const [key, field] of Object.entries(value))
    if (field === undefined) Reflect.deleteProperty(value, key);
  return value;
}
