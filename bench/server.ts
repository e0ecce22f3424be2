import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { Machine } from "./machine.ts";

const CALL_TIMEOUT_MS = 120_000;

export interface Server extends AsyncDisposable {
  pid: number;
  client: Client;
  /** Asks a question of its own, and checks that the reply holds what `answerTo` gives for it. */
  ask(): Promise<void>;
}

/** Starts an MCP server with Node, and connects the official client to it. */
export async function startServer(
  { cwd, env }: Machine,
  script: string,
  flags: string[] = [],
): Promise<Server> {
  const client = new Client({ name: "bench", version: "1.0.0" });
  const command = process.execPath;
  const transport = new StdioClientTransport({
    command,
    args: [...flags, script],
    cwd,
    env,
    stderr: "ignore",
  });
  await client.connect(transport);
  assert(transport.pid);
  let asked = 0;
  return {
    pid: transport.pid,
    client,
    async ask() {
      const prompt = `What is riddle ${++asked}?`;
      const call = { name: "ask-gemini", arguments: { prompt } };
      const { content, isError } = await client.callTool(call, { timeout: CALL_TIMEOUT_MS });
      const reply = JSON.stringify(content);
      assert(!isError && reply.includes(answerTo(prompt)), `"${prompt}" got ${reply}`);
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
}

/** The model's part. No two questions have the same answer, so neither a cache nor an echo can pass. */
export function answerTo(text: string): string {
  return `Solved number ${/What is riddle (\d+)\?/.exec(text)?.[1]}.`;
}

export function residentMib(pid: number): number {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}
