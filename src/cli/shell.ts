import { fstatSync } from "node:fs";
import { z } from "zod";
import { type ErrorCode, toGravlockError } from "../core/errors.ts";
import { expandPath } from "../core/folders.ts";
import type { Host } from "../core/host.ts";
import { loadSettings, type SettingFlags } from "../core/settings.ts";
import { defuse } from "../present/ci/defuse.ts";
import { noticeLines } from "../present/reply.ts";
import { Services } from "../runs/services.ts";
import { chooseWorkspace, rootsOf } from "../workspace/roots.ts";
import { printable } from "./terminal.ts";

export const EXIT = { done: 0, failed: 1, usage: 2, held: 3 } as const;

const EXIT_BY_CODE: Partial<Record<ErrorCode, number>> = {
  invalid_usage: EXIT.usage,
  invalid_settings: EXIT.usage,
  invalid_policy: EXIT.usage,
  needs_review: EXIT.held,
};

const flagsSchema = z.object({ backend: z.string().optional(), root: z.array(z.string()).optional() });

/** What a command works with: the services, the two output streams and the exit status. */
export class Shell {
  readonly host: Host;
  /** Aborts on Ctrl-C and SIGTERM. */
  readonly signal: AbortSignal;
  readonly json: boolean;
  /** 0 puts each document on one line, for a command that prints many. */
  jsonIndent = 2;
  /** Set by a command that is made for CI. In a container, the environment does not tell of the workflow. */
  runsInCi = false;
  flags: SettingFlags = {};
  status: number = EXIT.done;
  #services: Services | undefined;

  constructor(host: Host, signal: AbortSignal, json: boolean) {
    this.host = host;
    this.signal = signal;
    this.json = json;
  }

  useFlags(options: unknown): void {
    const { backend, root } = flagsSchema.parse(options);
    this.flags = { backend, roots: root };
  }

  get services(): Services {
    this.#services ??= new Services(this.host, loadSettings(this.host, this.flags));
    return this.#services;
  }

  /** The folder to work in. The person at the shell may name any, unless they also gave --root. */
  workspace(typed: string | undefined): string | undefined {
    const { host } = this;
    const { roots } = this.services.settings;
    const asked = typed && expandPath(typed, host);
    if (this.flags.roots) return chooseWorkspace(rootsOf(roots, [], host), asked, host);
    return rootsOf(asked ? [asked] : [], [], host).usual ?? rootsOf(roots, [], host).usual;
  }

  /** The id of the run that was typed. */
  async runId(typed: string): Promise<string> {
    const { findRun } = await import("../runs/stored.ts");
    return (await findRun(await this.services.ledger(), typed, { workspace: this.workspace(undefined) })).id;
  }

  /** Whether stdout may lead to a workflow's log, where a line can be a command. */
  get isLogged(): boolean {
    const { fd } = process.stdout;
    const isFile = () => fd !== undefined && fstatSync(fd).isFile();
    return this.host.env.GITHUB_ACTIONS === "true" && !isFile();
  }

  /** The command's result on stdout: `data` under --json, and otherwise `text`. */
  result(data: unknown, text: string): void {
    if (this.json) process.stdout.write(defuse(`${JSON.stringify(data, null, this.jsonIndent)}\n`));
    else if (text !== "") {
      const lines = text.endsWith("\n") ? text : `${text}\n`;
      process.stdout.write(printable(this.runsInCi || this.isLogged ? defuse(lines) : lines, process.stdout));
    }
  }

  /** A line for the person, on stderr. */
  say(text: string): void {
    if (text !== "") process.stderr.write(printable(defuse(`${text}\n`), process.stderr));
  }

  notify(notices: readonly string[]): void {
    this.say(noticeLines(notices));
  }

  /** Reports a failure and sets the exit status. Under --json, `more` goes into the document too. */
  fail(thrown: unknown, more: object = {}): void {
    const { code, message, partialText } = toGravlockError(thrown);
    this.status = EXIT_BY_CODE[code] ?? EXIT.failed;
    this.result({ ...more, error: { code, message, partialText } }, "");
    this.say(`${code}: ${message}`);
  }

  async close(): Promise<void> {
    await this.#services?.close();
  }
}
