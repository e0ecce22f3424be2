import { type Lazy, lazy } from "../core/lazy.ts";
import type { BackendName } from "../core/runtime.ts";
import type { Backend, BackendSetup } from "./backend.ts";

/** The backends of one process. Each one's code is loaded when it is first wanted. */
export class Backends {
  readonly #backends: Record<BackendName, Lazy<Backend>>;

  constructor(setup: BackendSetup) {
    this.#backends = {
      agy: lazy(async () => (await import("./agy/index.ts")).createAgyBackend(setup)),
      gemini: lazy(async () => (await import("./gemini-cli/index.ts")).createGeminiBackend(setup)),
      api: lazy(async () => (await import("./gemini-api/index.ts")).createApiBackend(setup)),
      agent: lazy(async () => (await import("./gemini-api/index.ts")).createAgentBackend(setup)),
    };
  }

  get(name: BackendName): Promise<Backend> {
    return this.#backends[name]();
  }

  async close(): Promise<void> {
    await Promise.allSettled(Object.values(this.#backends).map(async (one) => (await one.ifMade())?.close()));
  }
}
