import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { Interaction } from "./interaction.ts";

const LEASE_FIELDS = ["worker_id", "max_new_interactions", "environment_id", "active_leases"];

/** A self-hosted environment's lease queue and sockets, on a loopback port. */
export async function startEnvironment({ leaseMs = 15_000, pollBackoff = "0.02s" } = {}) {
  const key = ["stand", "in", "environment", "key"].join("-");
  const apiKey = ["stand", "in", "key"].join("-");
  const interactions: Interaction[] = [];
  /** `leaseStatuses` and `socketStatuses` are used up one for each request. */
  const faults = { leaseStatuses: [], socketStatuses: [], renewalsFail: false, silent: false };
  const requests = [];
  let serial = 0;

  const holder = (token) => interactions.find(({ lease }) => lease && lease.token === token);
  const extend = ({ lease }) => lease && Object.assign(lease, { expiresAt: Date.now() + leaseMs });
  const refusal = (code, message) => [code, { error: { code, message } }];
  const describe = (interaction) => ({
    interaction_id: interaction.id,
    environment_id: "env-1",
    lease_token: interaction.lease.token,
    lease_generation: String(serial),
    lease_expiration_time: new Date(extend(interaction).expiresAt).toISOString(),
  });

  function lease(headers, body) {
    const sent = headers["x-goog-environment-key"];
    if (sent !== key) return refusal(401, `The key ${sent} is not valid`);
    if (Object.keys(body).some((field) => !LEASE_FIELDS.includes(field)))
      return refusal(400, "Unknown field");
    if (faults.leaseStatuses.length > 0) return refusal(faults.leaseStatuses.shift(), "Not now");
    if (body.active_leases && faults.renewalsFail) return refusal(500, "Not now");
    const held = (body.active_leases ?? []).flatMap(({ lease_token }) => holder(lease_token) ?? []);
    const fresh = interactions
      .filter((one) => one.wantsWorker && !one.lease)
      .slice(0, body.max_new_interactions);
    for (const one of fresh) one.lease = { token: `token-${++serial}`, worker: body.worker_id, expiresAt: 0 };
    const leases = [...held, ...fresh].map(describe);
    return [200, { ...(leases.length > 0 && { leases }), poll_backoff: pollBackoff }];
  }

  function create(headers, body) {
    if (headers["x-goog-api-key"] !== apiKey) return refusal(401, "The key is not valid");
    return [200, { id: "env-1", ...(body.mode === "self_hosted" && { environment_key: key }) }];
  }

  const routes = { "/v1beta/environments:leaseInteractions": lease, "/v1beta/environments": create };
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({}));
    requests.push({ path: request.url, headers: request.headers, body });
    const [status, reply] = routes[request.url]?.(request.headers, body) ?? refusal(404, "Not found");
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(reply));
  });

  const sockets = new WebSocketServer({
    server,
    path: "/v1beta/interactions:streamForEnvironmentRuntime",
    maxPayload: 32 * 1024 * 1024,
    autoPong: false,
    verifyClient({ req: { headers } }, decide) {
      const isHolder = holder(headers["x-goog-lease-token"])?.lease.worker === headers["x-goog-worker-id"];
      const status = faults.socketStatuses.shift() ?? (isHolder ? undefined : 403);
      decide(status === undefined, status);
    },
  });
  sockets.on("connection", (socket, { headers }) => {
    const token = headers["x-goog-lease-token"];
    const interaction = holder(token);
    socket.on("error", () => {});
    socket.on("ping", () => faults.silent || socket.pong());
    socket.on("close", () => {
      if (interaction.socket === socket) interaction.socket = undefined;
    });
    socket.on("message", (data) => {
      if (holder(token) !== interaction || faults.silent) return;
      extend(interaction);
      const frame = JSON.parse(data.toString());
      if (frame.event_type === "interaction.connect" && frame.id === interaction.id)
        interaction.connect(socket, frame);
      else if (interaction.socket === socket) interaction.hear(frame);
      else if (frame.event_type) socket.close(1008, "Connect first");
    });
  });

  /** The socket is left open, so that the worker has to find out for itself. */
  const revoke = (interaction) => Object.assign(interaction, { lease: undefined, socket: undefined });
  const reaper = setInterval(() => {
    for (const one of interactions) if (one.lease?.expiresAt < Date.now()) revoke(one);
  }, 20);

  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    ...{ key, apiKey, faults, requests, revoke },
    env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_ENVIRONMENT_KEY: key },
    /** Puts a new interaction in the queue. */
    start() {
      interactions.push(new Interaction(`interaction-${interactions.length + 1}`));
      return interactions.at(-1);
    },
    async close() {
      clearInterval(reaper);
      for (const socket of sockets.clients) socket.terminate();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
