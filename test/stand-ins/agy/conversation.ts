import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Step } from "./options.ts";
import { DATA, type Session } from "./session.ts";

const KEPT_BYTES = 4096;

/** A conversation, and the records of it that agy leaves on disk. */
export class Conversation {
  id: string = randomUUID();
  steps: Step[] = [];
  /** The user's messages, with the parts of a split one joined. */
  history: string[] = [];
  /** The parts so far of a message that is not yet whole. */
  pending = "";
  /** Over the whole conversation, as in agy's result. */
  usage = { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0 };

  static async open(session: Session): Promise<Conversation> {
    const wanted = session.flags.conversation;
    const conversation = new Conversation();
    if (wanted && existsSync(stateFile(wanted))) {
      Object.assign(conversation, JSON.parse(readFileSync(stateFile(wanted), "utf8")));
    } else if (wanted && session.since("1.1.12")) {
      await session.warn(`warning: conversation "${wanted}" not found`);
    }
    return conversation;
  }

  add(type: string, fields: Partial<Step>): void {
    const source = type === "USER_INPUT" ? "USER_EXPLICIT" : "MODEL";
    const created_at = new Date().toISOString().replace(/\.\d+/, "");
    this.steps.push({ step_index: this.steps.length, source, type, status: "DONE", created_at, ...fields });
  }

  async save(session: Session): Promise<void> {
    const { id, steps } = this;
    const logs = join(DATA, "brain", id, ".system_generated", "logs");
    const lines = (all: object[]) => all.map((step) => `${JSON.stringify(step)}\n`).join("");
    write(stateFile(id), JSON.stringify(this));
    write(join(DATA, "cache", "last_conversations.json"), JSON.stringify({ [process.cwd()]: id }));
    for (const kind of session.options.records ?? ["transcript_full", "transcript"]) {
      if (kind === "transcript_full") write(join(logs, "transcript_full.jsonl"), lines(steps));
      else if (kind === "transcript") write(join(logs, "transcript.jsonl"), lines(steps.map(abridged)));
      else {
        session.send({
          database: join(kind === "db" ? join(DATA, "conversations") : logs, `${id}.db`),
          steps,
        });
        await session.receive();
      }
    }
  }
}

function abridged(step: Step): object {
  const content = step.content && cut(step.content);
  const encoded = (args: object) =>
    Object.fromEntries(Object.entries(args).map(([name, value]) => [name, cut(JSON.stringify(value))]));
  return {
    ...step,
    content,
    tool_calls: step.tool_calls?.map(({ name, args }) => ({ name, args: encoded(args) })),
    truncated_fields: content === step.content ? undefined : ["content"],
  };
}

function cut(text: string): string {
  if (text.length <= KEPT_BYTES) return text;
  const half = KEPT_BYTES / 2;
  return `${text.slice(0, half)}\n<truncated ${text.length - KEPT_BYTES} bytes>\n${text.slice(-half)}`;
}

function stateFile(id: string): string {
  return join(DATA, "stand-in", `${id}.json`);
}

function write(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
