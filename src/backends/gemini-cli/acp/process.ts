import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit from "p-limit";
import { z } from "zod";
import { GravlockError } from "../../../core/errors.ts";
import type { Child } from "../../../system/child.ts";
import { failureOf, tooSlow } from "../failures.ts";
import type { Cli } from "../launch.ts";
import { GATE, POLICY } from "../policy.ts";
import { within } from "../wait.ts";
import type { Link, Listener } from "./connection.ts";

const refusalSchema = z.object({
  code: z.number(),
  message: z.string(),
  data: z.object({ details: z.string() }).optional().catch(undefined),
});
const openedSchema = z.object({
  sessionId: z.string().optional(),
  models: z
    .object({ availableModels: z.array(z.object({ modelId: z.string() })) })
    .optional()
    .catch(undefined),
});
const AUTH_REQUIRED = -32000;

interface Parts {
  child: Child;
  link: Link;
  policyFile: string;
  /** Resolves when the process has ended and its temp folder is removed. */
  gone: Promise<void>;
}

/** One running `gemini --acp`, which holds many sessions. */
export class AcpProcess {
  readonly listeners: Map<string, Listener>;
  /** As of the last session that was opened. */
  models: string[] | undefined;
  readonly #cli: Cli;
  readonly #parts: Parts;
  /** Sessions that open together contend for a lock file of the CLI's, and back off for seconds. */
  readonly #inTurn = pLimit(1);

  constructor(cli: Cli, parts: Parts) {
    this.#cli = cli;
    this.#parts = parts;
    this.listeners = parts.link.listeners;
  }

  get isRunning(): boolean {
    return !this.#parts.link.connection.signal.aborted;
  }

  /**
   * Opens a session that has the tools at the address `gate`, and gives its id. One that is resumed is always loaded from disk
   * again, since another process may have continued it.
   */
  async open(gate?: string, resumed?: string): Promise<string> {
    const mcpServers = gate ? [{ type: "http", name: GATE, url: gate, headers: [] }] : [];
    const params = { cwd: this.#cli.folder, mcpServers, sessionId: resumed };
    const response = await this.#inTurn(() => {
      this.#keepPolicy();
      const request = this.request(resumed ? "session/load" : "session/new", params);
      return within(this.#cli.limits.startMs, request, () => this.#giveUp());
    });
    const opened = openedSchema.safeParse(response).data;
    this.models = opened?.models?.availableModels.map(({ modelId }) => modelId);
    const id = resumed ?? opened?.sessionId;
    if (id) return id;
    throw new GravlockError("bad_reply", "Gemini CLI opened a session with no id.", "Update Gemini CLI.");
  }

  /** Resolves once the updates that came before the response have been handed to their listeners. */
  async request(method: string, params: object): Promise<unknown> {
    try {
      return await this.#parts.link.connection.agent.request(method, params).finally(() => nextTurn());
    } catch (error) {
      const now = this.#cli.system.host.now();
      const refusal = refusalSchema.safeParse(error).data;
      if (refusal) {
        const status = refusal.code === AUTH_REQUIRED ? 401 : refusal.code;
        throw failureOf(refusal.data?.details ?? refusal.message, status, now);
      }
      await this.stop();
      // Its stderr is not quoted: the CLI logs failed requests there, other callers' prompts among them.
      throw failureOf("it stopped before it had answered", undefined, now, await this.#parts.child.exited);
    }
  }

  cancel(sessionId: string): void {
    this.#parts.link.connection.agent.notify("session/cancel", { sessionId }).catch(() => {});
  }

  async stop(): Promise<void> {
    this.#parts.link.connection.close();
    await Promise.all([this.#parts.child.stop(), this.#parts.gone]);
  }

  /** The CLI reads its policy file anew for each session, and runs with no policy if the file is gone. */
  #keepPolicy(): void {
    const { policyFile } = this.#parts;
    if (existsSync(policyFile)) return;
    mkdirSync(dirname(policyFile), { recursive: true, mode: 0o700 });
    writeFileSync(policyFile, POLICY);
  }

  async #giveUp(): Promise<never> {
    await this.stop();
    throw tooSlow("open a session", this.#cli.limits.startMs);
  }
}
