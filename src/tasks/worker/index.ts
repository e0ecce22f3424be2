import {
  ENVIRONMENT_KEY_REMEDY,
  LeaseQueue,
  TIMINGS,
  type Timings,
} from "../../backends/gemini-api/worker/lease-queue.ts";
import { serveLease } from "../../backends/gemini-api/worker/session.ts";
import { onAbort } from "../../core/abort.ts";
import { sha256 } from "../../core/digest.ts";
import { GravlockError } from "../../core/errors.ts";
import { loadPolicy } from "../../runs/load-policy.ts";
import type { Services } from "../../runs/services.ts";
import { InteractionRun } from "./interaction-run.ts";
import { Poller } from "./poller.ts";
import type { Worker, WorkerRequest } from "./request.ts";

/** Serves a self-hosted environment, one interaction at a time, until it is told to stop or is refused for good. */
export async function work(
  request: WorkerRequest,
  services: Services,
  timings: Timings = TIMINGS,
): Promise<void> {
  const { host, settings } = services;
  const key = environmentKey(services);
  // What would fail every run should fail before an interaction is taken from the other workers.
  loadPolicy(services, { workspace: request.workspace });
  await services.ledger();
  request.onStatus(`Waiting for interactions, to serve ${request.workspace} in ${request.mode} mode.`);

  const halt = new AbortController();
  const cutOff = () => {
    const reason = "The worker was stopped before this could finish.";
    halt.abort(new GravlockError("interrupted", reason, "Check what it did before you try it again."));
  };
  let grace: NodeJS.Timeout | undefined;
  const listeners = [
    onAbort(request.stopNow, cutOff),
    onAbort(request.stop, () => {
      grace = setTimeout(cutOff, timings.graceMs);
    }),
  ];
  const worker = {
    ...request,
    services,
    halt: halt.signal,
    environment: sha256(key).slice(0, 16),
  };
  try {
    await serve(new LeaseQueue({ baseUrl: settings.api.baseUrl, key, host }, timings), worker);
  } finally {
    clearTimeout(grace);
    for (const forget of listeners) forget();
  }
}

async function serve(queue: LeaseQueue, worker: Worker): Promise<void> {
  const { quietMs, pollMs } = queue.timings;
  const poller = new Poller(queue, worker);
  /** An interaction that yielded keeps its run, in case it comes back. */
  let parked: InteractionRun | undefined;
  let quietAt = Number.POSITIVE_INFINITY;
  try {
    while (!worker.stop.aborted) {
      const lease = await poller.next(quietAt);
      const previous = parked;
      parked = undefined;
      quietAt = Number.POSITIVE_INFINITY;
      if (!lease) {
        await previous?.finish({ kind: "yielded" });
        continue;
      }
      // The parked run's check may be long, so the new lease is served while its run waits for that.
      const current =
        previous && (await previous.continues(lease.interaction))
          ? previous
          : new InteractionRun(worker, lease.interaction, previous?.finish({ kind: "yielded" }));
      const leaseEnd = await serveLease(queue, lease, current);
      if (leaseEnd.kind === "yielded") {
        parked = current;
        quietAt = performance.now() + quietMs;
      } else await current.finish(leaseEnd);
      // What went wrong may go wrong again, so another worker gets its chance.
      if (leaseEnd.kind === "left") poller.holdOff(pollMs);
    }
  } finally {
    await parked?.finish({ kind: "yielded" });
  }
}

function environmentKey({ host }: Services): string {
  const key = host.env.GEMINI_ENVIRONMENT_KEY?.trim();
  if (key && /^[!-~]+$/.test(key)) return key;
  const reason = key
    ? "The environment key holds a character that no key has."
    : "There is no environment key.";
  throw new GravlockError("invalid_settings", reason, ENVIRONMENT_KEY_REMEDY);
}
