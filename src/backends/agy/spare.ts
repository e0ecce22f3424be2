import type { BackendSetup } from "../backend.ts";
import { settingsText, signInOf } from "./account.ts";
import { takesMessages } from "./build.ts";
import { type AgyProcess, type LaunchPlan, launchAgy } from "./launch.ts";

interface WaitingProcess {
  key: string;
  /** Unset if it did not start. The next call then starts its own, and meets the error itself. */
  started: Promise<AgyProcess | undefined>;
  expiry: NodeJS.Timeout;
}

/** One agy started ahead of the next question, since starting takes it seconds and answering may take less. */
export class Spare {
  readonly #setup: BackendSetup;
  readonly #idleMs: number;
  readonly #leaving = new Set<Promise<unknown>>();
  #waiting: WaitingProcess | undefined;
  #closed = false;

  constructor(setup: BackendSetup, idleMs: number) {
    this.#setup = setup;
    this.#idleMs = idleMs;
  }

  /** Has a process waiting for another turn like this one, if it is a kind that can be started early. */
  prepare(last: LaunchPlan): void {
    const { keepWarm, settings } = this.#setup;
    // agy's clock runs while it waits, so a spare is given longer; a limit that the user set cannot be stretched.
    if (!keepWarm || this.#closed || settings.agy.printTimeout) return;
    // On a personal sign-in, agy runs when the user asks and at no other time.
    if (signInOf(last.build, this.#setup).signIn === "google") return void this.#discard();
    const plan = { ...last, conversation: undefined, timeoutMs: settings.timeoutMs + this.#idleMs };
    const key = this.#keyOf(plan);
    if (key === undefined) return;
    if (key === this.#waiting?.key) return void this.#waiting.expiry.refresh();
    this.#discard();
    const started = launchAgy(plan, this.#setup).catch(() => undefined);
    this.#waiting = { key, started, expiry: setTimeout(() => this.#discard(), this.#idleMs).unref() };
    // Whatever one printed before it died is no answer to a prompt that it never got.
    void started
      .then((agy) => agy?.child.exited)
      .then(() => this.#waiting?.started === started && this.#discard());
  }

  /** The waiting process, if it was started as this plan would start one. */
  async take(plan: LaunchPlan): Promise<AgyProcess | undefined> {
    const waiting = this.#waiting;
    if (!waiting || waiting.key !== this.#keyOf(plan)) return undefined;
    clearTimeout(waiting.expiry);
    this.#waiting = undefined;
    return waiting.started;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#discard();
    await Promise.all(this.#leaving);
  }

  #discard(): void {
    if (!this.#waiting) return;
    const { started, expiry } = this.#waiting;
    this.#waiting = undefined;
    clearTimeout(expiry);
    const leaving = started.then((agy) => agy?.dispose()).finally(() => this.#leaving.delete(leaving));
    this.#leaving.add(leaving);
  }

  #keyOf({ build, channel, restraint, model, effort, conversation }: LaunchPlan): string | undefined {
    // A prompt that meets a stale spare is sent again, which only a harmless one may be.
    if (conversation || restraint.stage || !restraint.harmless || !takesMessages(build, channel))
      return undefined;
    const fixed = [
      build.executable.fingerprint,
      model,
      effort,
      restraint.flags,
      restraint.sandbox?.confinement,
    ];
    return JSON.stringify([...fixed, settingsText(this.#setup.system.host)]);
  }
}
