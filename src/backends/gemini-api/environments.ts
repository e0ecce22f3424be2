import { z } from "zod";
import { toGravlockError } from "../../core/errors.ts";
import { parseWire } from "../../formats/interaction.ts";
import { readJson, readText } from "./body.ts";
import type { ApiClient } from "./client.ts";
import { withGrace, within } from "./signals.ts";

const createdSchema = z.object({ id: z.string().min(1) });

/**
 * The sandboxes that we have made at Google and not yet deleted. We make them ourselves because a background
 * run that is left to make its own may never tell the id.
 */
export class Environments {
  readonly #live = new Map<string, ApiClient>();

  async create(client: ApiClient, options: Record<string, unknown>, signal: AbortSignal): Promise<string> {
    const json = await withGrace(client.patience.graceMs, signal, async (hangUp) =>
      readJson(await client.send({ method: "POST", path: "/environments", body: options, signal, hangUp })),
    );
    const { id } = parseWire(createdSchema, json, "new environment");
    this.#live.set(id, client);
    return id;
  }

  /** Never rejects. It gives a notice if the environment is still there, and `removeAll` tries again. */
  async remove(client: ApiClient, id: string): Promise<string | undefined> {
    const path = `/environments/${encodeURIComponent(id)}`;
    try {
      await within(client.patience.graceMs, async (signal) =>
        readText(await client.send({ method: "DELETE", path, expected: [404], signal })),
      );
      this.#live.delete(id);
      return undefined;
    } catch (error) {
      const { reason } = toGravlockError(error);
      return `The environment ${id} could not be deleted; Google removes it after 7 idle days. ${reason}`;
    }
  }

  async removeAll(): Promise<void> {
    await Promise.all([...this.#live].map(([id, client]) => this.remove(client, id)));
  }
}
