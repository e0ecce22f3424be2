import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  type Conversation,
  type Listener,
  type Message,
  openConversation,
  type Said,
} from "../../../conversation/index.ts";
import { randomId } from "../../../core/digest.ts";
import { excerpt } from "../../../core/wording.ts";
import type { Run } from "../../../runs/run.ts";
import { requireWorkspace } from "../../../workspace/roots.ts";

export interface Finding {
  outcome: "passed" | "failed" | "inconclusive" | "skipped";
  /** What was seen and, unless it passed, what that means for the user. */
  detail: string;
}

const MAX_QUOTED_CHARS = 200;

/** What the checks share: a run whose workspace is a scratch folder. */
export class Bench {
  readonly run: Run;
  readonly folder: string;
  /** The round trip, for the follow-up to go on from. */
  opening: { conversation: Conversation; code: string; canContinue: boolean } | undefined;

  constructor(run: Run) {
    this.run = run;
    this.folder = requireWorkspace(run.workspace);
  }

  converse(): Promise<Conversation> {
    return openConversation(this.run, { oneOff: true });
  }

  /** Sends one message in a conversation of its own. */
  async ask(compose: (listener: Listener) => Promise<Message>): Promise<Said> {
    return (await this.converse()).send(compose);
  }

  /** Writes a file that holds a new code, and gives the code. */
  plant(name: string): string {
    const code = newCode();
    writeFileSync(join(this.folder, name), `The code is ${code}.\n`);
    return code;
  }
}

/** A word that no model can guess. */
export function newCode(): string {
  return `CODE-${randomId().slice(0, 8).toUpperCase()}`;
}

export function plain(text: string): Message {
  return { text, media: [], access: { kind: "none" }, notices: [] };
}

export function mentions({ text }: Said, code: string): boolean {
  return text.toUpperCase().includes(code);
}

export function quoted({ text }: Said): string {
  return `It said: "${excerpt(text, MAX_QUOTED_CHARS).replace(/\s+/g, " ")}"`;
}
