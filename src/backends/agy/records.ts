import { createReadStream, readdirSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Host } from "../../core/host.ts";
import { MAX_ANSWER_CHARS, MIB } from "../../core/limits.ts";
import { jsonRecords } from "../../formats/agy-json.ts";
import {
  type AgyRecordedStep,
  type AgyTranscriptFormat,
  readAgyTranscriptStep,
} from "../../formats/agy-transcript.ts";
import { parseJson } from "../../formats/json.ts";
import { readLines } from "../../system/output.ts";
import { dataFolder } from "./account.ts";

/** What tells a run's steps from those that were there before it. */
export interface Watermark {
  /** In epoch milliseconds, rounded down as agy's own times are. */
  time: number;
  /** The last step of the conversation that it goes on from. */
  index: number;
}

export interface AgyLog {
  conversation?: string;
  /** What ended the turn. Up to 1.1.0 a server's error is told nowhere else. */
  failure?: string;
  /** The last complaint of any kind. Healthy runs log some too. */
  complaint?: string;
}

const MAX_LOG_LINE_CHARS = 4000;
const MAX_RECORD_BYTES = 128 * MIB;
const MAX_STEP_CHARS = MAX_ANSWER_CHARS * 1.5;

/** An id becomes part of a path and of a flag. */
export function isConversationId(id: string): boolean {
  return /^\w[\w-]{0,127}$/.test(id);
}

export async function watermark(conversation: string | undefined, host: Host): Promise<Watermark> {
  // The machine's own clock, since agy's times and the files' come from it.
  const time = Math.floor(Date.now() / 1000) * 1000;
  let index = -1;
  for await (const steps of conversation ? recordsOf(conversation, 0, host) : []) {
    index = steps.reduce((last, step) => Math.max(last, step.index), index);
  }
  return { time, index };
}

/** The steps that followed this run's last message, from each record that has them. */
export async function recordedTurns(id: string, mark: Watermark, host: Host): Promise<AgyRecordedStep[][]> {
  const turns: AgyRecordedStep[][] = [];
  for await (const steps of recordsOf(id, mark.time, host)) {
    const fresh = steps.filter(
      ({ index, createdAt = mark.time }) => index > mark.index && createdAt >= mark.time,
    );
    turns.push(fresh.slice(fresh.findLastIndex(({ kind }) => kind === "user") + 1));
  }
  return turns;
}

/** The conversation that agy last held in a folder. No other run shares ours, so it marks this one. */
export async function lastConversationIn(cwd: string, host: Host): Promise<string | undefined> {
  const text = await readFile(join(dataFolder(host), "cache", "last_conversations.json"), "utf8").catch(
    () => "",
  );
  return z.object({ [cwd]: z.string() }).safeParse(parseJson(text)).data?.[cwd];
}

/** Reads the log of one run. It holds the account's email address, which goes no further. */
export async function readLog(path: string): Promise<AgyLog> {
  const log: AgyLog = {};
  try {
    for await (const { text } of readLines(createReadStream(path), MAX_LOG_LINE_CHARS)) {
      const id = /(?:Print mode: conversation=|Created conversation |resuming conversation )([\w-]+)/.exec(
        text,
      );
      // Those that come later are subagents'.
      if (id?.[0].startsWith("Print mode")) log.conversation = id[1];
      else log.conversation ??= id?.[1];
      const complaint = /(?:^|: )E\d{4} [^\]]{1,80}\] (.+)/
        .exec(text)?.[1]
        ?.replace(/[^\s@]{1,64}@[\w.-]+/g, "<email>");
      log.complaint = complaint ?? log.complaint;
      log.failure = complaint?.split("agent executor error: ")[1] ?? log.failure;
    }
  } catch {
    // It failed before it opened its log, or has no flag for one.
  }
  return log;
}

async function* recordsOf(id: string, since: number, host: Host): AsyncGenerator<AgyRecordedStep[]> {
  if (!isConversationId(id)) return;
  for (const [path, format] of recordFilesOf(id, dataFolder(host))) {
    try {
      // A database's latest writes are in its write-ahead log.
      const files = [path, `${path}-wal`].flatMap((file) => statSync(file, { throwIfNoEntry: false }) ?? []);
      if (!files.some(({ mtimeMs }) => mtimeMs >= since) || files.some(({ size }) => size > MAX_RECORD_BYTES))
        continue;
      yield format === "database" ? await readDatabase(path) : await readTranscript(path, format);
    } catch {
      // The formats are private and change. One that cannot be read recovers nothing, and the run's own error stands.
    }
  }
}

function recordFilesOf(id: string, data: string): [path: string, format: AgyTranscriptFormat | "database"][] {
  const brain = join(data, "brain", id);
  const logs = join(brain, ".system_generated", "logs");
  const databases = [join(data, "conversations", `${id}.db`), ...databasesIn(brain), ...databasesIn(logs)];
  return [
    [join(logs, "transcript_full.jsonl"), "transcript_full"],
    [join(logs, "transcript.jsonl"), "transcript"],
    ...databases.map((path): [string, "database"] => [path, "database"]),
  ];
}

function databasesIn(folder: string): string[] {
  try {
    return readdirSync(folder).flatMap((name) => (name.endsWith(".db") ? [join(folder, name)] : []));
  } catch {
    return [];
  }
}

async function readTranscript(path: string, format: AgyTranscriptFormat): Promise<AgyRecordedStep[]> {
  // A step is written again when its status changes.
  const steps = new Map<number, AgyRecordedStep>();
  for await (const record of jsonRecords(readLines(createReadStream(path), MAX_STEP_CHARS), MAX_STEP_CHARS)) {
    const step = readAgyTranscriptStep(record.value, format);
    if (step) steps.set(step.index, { ...step, cut: step.cut || record.cut });
  }
  return [...steps.values()].sort((a, b) => a.index - b.index);
}

async function readDatabase(path: string): Promise<AgyRecordedStep[]> {
  const { readAgyDatabase } = await import("../../formats/agy-database.ts");
  return readAgyDatabase(path, MAX_RECORD_BYTES);
}
