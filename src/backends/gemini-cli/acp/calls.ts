import { readFile, stat } from "node:fs/promises";
import { relative, sep } from "node:path";
import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { errnoOf, GravlockError } from "../../../core/errors.ts";
import { MIB } from "../../../core/limits.ts";
import { decodeText } from "../../../core/text.ts";
import { size } from "../../../core/wording.ts";
import type { SessionRecord } from "../../../formats/gemini-record.ts";
import { confine, isInside } from "../../../workspace/confine.ts";
import { isSecretFile } from "../../../workspace/secret-files.ts";
import type { Access } from "../../backend.ts";
import { observe } from "../observe.ts";
import { EDIT_TOOLS, SHELL_TOOL, toolsFor } from "../policy.ts";

const MAX_EDITED_BYTES = 16 * MIB;

/** One turn's tool calls: its writes go through the gate, and the rest are put on record. */
export class Calls {
  readonly #access: Access;
  readonly #readRecord: () => Promise<SessionRecord | undefined>;
  readonly #accounted = new Set<string>();
  /** The CLI runs a session's calls one at a time. */
  #running: string | undefined;
  #writing: Promise<unknown> | undefined;

  constructor(access: Access, readRecord: () => Promise<SessionRecord | undefined>) {
    this.#access = access;
    this.#readRecord = readRecord;
  }

  /** Leaves out the calls of the conversation's earlier turns. */
  async skipEarlier(): Promise<void> {
    for (const { call } of (await this.#readRecord())?.calls ?? []) this.#accounted.add(call.id);
  }

  begin(id: string): void {
    this.#running = id;
  }

  permits({ kind, locations }: ToolCallUpdate): boolean {
    if (kind === "execute") return toolsFor(this.#access).includes(SHELL_TOOL);
    const stage = this.#stage()?.folder;
    // The CLI may also write in its own temp folder, and would do that without us.
    const isOnStage =
      stage !== undefined && locations?.length && locations.every((at) => isInside(stage, at.path));
    return kind === "edit" && Boolean(isOnStage);
  }

  /** The text from which the CLI works out an edit. It shows the model part of it. */
  async read(path: string): Promise<string> {
    const file = confine(this.#writable().folder, path);
    const stats = await stat(file.absolute).catch((error) => {
      if (errnoOf(error) !== "ENOENT") throw error;
    });
    // If told that there is no such file, the CLI fails to create it.
    if (!stats) return "";
    if (isSecretFile(file.relative)) {
      throw new GravlockError("protected_path", `${file.relative} may hold secrets.`, "Leave it as it is.");
    }
    const decoded =
      stats.isFile() && stats.size <= MAX_EDITED_BYTES && decodeText(await readFile(file.absolute));
    if (decoded) return decoded.text;
    const reason = `${file.relative} is not a text file of at most ${size(MAX_EDITED_BYTES)}.`;
    throw new GravlockError("not_text", reason, "Leave it as it is.");
  }

  /** Gives the gate's refusal, if it refuses. Rejects only when the gate itself has failed. */
  async write(path: string, content: string): Promise<string | undefined> {
    const { folder, tools } = this.#writable();
    const id = this.#running;
    if (id) this.#accounted.add(id);
    const args = { file_path: relative(folder, path).split(sep).join("/"), content };
    // The verdict depends on whether an edit failed before this one or after it.
    const writing = this.catchUp().then(() => tools.handle({ id, name: "write_file", args }));
    this.#writing = writing;
    const { isError, result } = await writing;
    if (!isError) return undefined;
    return typeof result.error === "string" ? result.error : JSON.stringify(result);
  }

  /** Waits for a write that was under way when the turn was stopped. */
  async settle(): Promise<void> {
    await this.#writing?.catch(() => {});
  }

  /**
   * Reports the calls that the CLI has run or turned down since the last time. ACP gives no arguments, and
   * says nothing of a tool that is unknown or denied, so they come from the CLI's record, which is returned.
   */
  async catchUp(): Promise<SessionRecord | undefined> {
    const record = await this.#readRecord();
    for (const { call, error } of record?.calls ?? []) {
      if (this.#accounted.has(call.id)) continue;
      this.#accounted.add(call.id);
      await observe(this.#access, call, error);
    }
    return record;
  }

  #stage() {
    const mayEdit = toolsFor(this.#access).some((tool) => EDIT_TOOLS.includes(tool));
    return mayEdit && this.#access.kind !== "none" ? this.#access : undefined;
  }

  #writable() {
    const stage = this.#stage();
    if (stage) return stage;
    throw new GravlockError("policy_denied", "This turn is read-only.", "Answer without changing files.");
  }
}
