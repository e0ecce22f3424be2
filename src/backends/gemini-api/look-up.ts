import { type Interaction, readInteraction } from "../../formats/interaction.ts";
import { readJson } from "./body.ts";
import type { ApiClient } from "./client.ts";
import { within } from "./signals.ts";

const RUNNING = ["queued", "in_progress"];

/** An interaction that Google has stored, as it now stands. */
export async function lookUp(client: ApiClient, id: string, outer: AbortSignal): Promise<Interaction> {
  const get = async (signal: AbortSignal) =>
    readJson(await client.send({ method: "GET", path: pathOf(id), signal }));
  return readInteraction(await within(client.patience.reconnectMs, get, outer));
}

/** The interaction itself if it completed, or else the nearest before it that did. Only such a one takes a new message. */
export async function lastCompleted(
  client: ApiClient,
  id: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { status, previous } = await lookUp(client, id, signal);
  return status === "completed" ? id : previous && lastCompleted(client, previous, signal);
}

export function pathOf(id: string): string {
  return `/interactions/${encodeURIComponent(id)}`;
}

export function isRunning({ status }: Pick<Interaction, "status">): boolean {
  return status === undefined || RUNNING.includes(status);
}
