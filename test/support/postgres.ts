import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import pg from "pg";
import { onTestFinished } from "vitest";

const server = process.env.GRAVLOCK_TEST_POSTGRES;

/** For `test.skipIf(!hasPostgres)`. scripts/with-postgres.sh provides a server. */
export const hasPostgres = Boolean(server);

if (server) {
  const { hostname, searchParams } = new URL(server);
  if (!["127.0.0.1", "localhost", "[::1]"].includes(hostname) || searchParams.has("host")) {
    throw new Error("GRAVLOCK_TEST_POSTGRES must name a server on loopback.");
  }
}

/** A value for GRAVLOCK_LEDGER_URL: an empty schema of the test's own, which is dropped after it. */
export async function postgresUrl() {
  const schema = `test_${randomBytes(8).toString("hex")}`;
  await queryPostgres(server, `create schema ${schema}`);
  onTestFinished(async () => void (await queryPostgres(server, `drop schema ${schema} cascade`)));
  const url = new URL(server);
  url.searchParams.set("options", `-c search_path=${schema}`);
  return url.href;
}

export async function queryPostgres(url, sql) {
  if (!url) throw new Error("This test needs GRAVLOCK_TEST_POSTGRES. Skip it unless hasPostgres.");
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}

/** The same database behind a proxy, which can `cut` every connection, `freeze` them all, and `restore` service. */
export async function unreliable(url) {
  const target = new URL(url);
  const sockets = new Set();
  let state = "up";
  const relay = (from, to) => {
    sockets.add(from);
    from.on("data", (bytes) => state === "up" && to.write(bytes));
    from.on("end", () => state === "up" && to.end());
    from.on("error", () => {});
    from.on("close", () => {
      sockets.delete(from);
      to.destroy();
    });
  };
  const proxy = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    if (state === "cut") return client.resetAndDestroy();
    const database = connect({ port: Number(target.port || 5432), host: target.hostname, noDelay: true });
    relay(client, database);
    relay(database, client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    state = "cut";
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    proxy.close();
  });
  return {
    url: Object.assign(new URL(url), { host: `127.0.0.1:${proxy.address().port}` }).href,
    cut,
    freeze() {
      state = "frozen";
    },
    restore() {
      state = "up";
    },
  };
}
