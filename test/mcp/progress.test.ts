import { expect, test } from "vitest";
import { heldModel, hostWith, startGravlock } from "../support/product.ts";

/** A raw client, which sees every message in the order in which it was sent. */
function rawClient(host) {
  const { child, output } = startGravlock(host, ["serve"], { keepStdin: true });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const clientInfo = { name: "raw", version: "1" };
  send({
    id: 0,
    method: "initialize",
    params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo },
  });
  send({ method: "notifications/initialized" });
  const messages = () => output.stdout.split("\n").slice(0, -1).map(JSON.parse);
  return {
    send,
    messages,
    call: (id, name, prompt) =>
      send({
        id,
        method: "tools/call",
        params: { name, arguments: { prompt }, _meta: { progressToken: id } },
      }),
    progressOf: (id) =>
      messages()
        .filter(({ params }) => params?.progressToken === id)
        .map(({ params }) => params),
  };
}

test("progress belongs to one slow request, says what is happening, and ends with it", async () => {
  const [answered, endless] = [heldModel(), heldModel()];
  const { host } = await hostWith("api", ({ text }) => (text === "answered" ? answered : endless).model());
  const { call, send, messages, progressOf } = rawClient(host);
  for (const id of ["answered", "cancelled", "endless"]) call(id, "ask-gemini", id);
  await expect.poll(() => ["answered", "cancelled"].every((id) => progressOf(id).length > 0)).toBe(true);

  call("quick", "ping", "hi");
  send({ method: "notifications/cancelled", params: { requestId: "cancelled" } });
  answered.release("done");
  await expect.poll(() => messages().filter(({ id }) => id === "answered" || id === "quick")).toHaveLength(2);
  const seen = messages().length;
  await expect.poll(() => messages().length).toBeGreaterThanOrEqual(seen + 2);

  expect(
    new Set(
      messages()
        .slice(seen)
        .map(({ params }) => params.progressToken),
    ),
  ).toEqual(new Set(["endless"]));
  expect(progressOf("quick")).toEqual([]);
  expect(progressOf("endless").slice(0, 2)).toMatchObject([
    { progress: 1, message: expect.stringMatching(/\w+.* \([\d.]+ s\)$/) },
    { progress: 2 },
  ]);
});

test("GEMINI_MCP_DISABLE_PROGRESS turns it off", async () => {
  const env = { GEMINI_MCP_DISABLE_PROGRESS: "1", GRAVLOCK_WAIT: "3.3" };
  const { host } = await hostWith("api", heldModel().model, { env });
  const { call, messages, progressOf } = rawClient(host);
  call("slow", "ask-gemini", "hi");
  await expect.poll(() => messages().some(({ id }) => id === "slow")).toBe(true);
  expect(progressOf("slow")).toEqual([]);
});
