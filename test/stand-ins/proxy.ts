import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { onTestFinished } from "vitest";
import { folderWith } from "../support/machine.ts";

/** A proxy that tunnels to loopback ports only. It answers `status` to all, or stays `silent`, if told to. */
export async function startProxy({
  login = undefined,
  status = undefined,
  silent = false,
  tls = undefined,
} = {}) {
  const tunnels = [];
  const expected = login && `Basic ${Buffer.from(login).toString("base64")}`;
  const server = tls ? createSecureServer(tls) : createServer();
  server.on("connect", ({ url, headers }, client) => {
    const tunnel = { target: url, sent: "", isOpen: true };
    tunnels.push(tunnel);
    client.on("error", () => {}).on("end", () => Object.assign(tunnel, { isOpen: false }));
    const refusal = headers["proxy-authorization"] === expected ? status : 407;
    if (silent) return client.resume();
    if (refusal) return client.end(`HTTP/1.1 ${refusal} Refused\r\n\r\n`);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.on("data", (chunk) => Object.assign(tunnel, { sent: tunnel.sent + chunk.toString("latin1") }));
    relay(client, url.split(":").at(-1));
  });
  return { tunnels, address: await listen(server) };
}

/** The https:// address of a loopback server that has no TLS of its own. */
export async function behindTls(url, tls) {
  return `https://${await listen(createTlsServer(tls, (client) => relay(client, new URL(url).port)))}`;
}

/** A new self-signed certificate for one name, such as `IP:127.0.0.1`. */
export function certificateFor(name) {
  const folder = folderWith();
  const [keyFile, file] = [join(folder, "key.pem"), join(folder, "certificate.pem")];
  const fixed = "req -x509 -nodes -days 1 -newkey rsa:2048 -subj /CN=stand-in".split(" ");
  const own = ["-addext", `subjectAltName=${name}`, "-keyout", keyFile, "-out", file];
  execFileSync("openssl", [...fixed, ...own], { stdio: "pipe" });
  return { file, tls: { key: readFileSync(keyFile), cert: readFileSync(file) } };
}

function relay(client, port) {
  const server = connect(Number(port), "127.0.0.1");
  client.pipe(server).pipe(client);
  client.on("error", () => {}).on("close", () => server.destroy());
  server.on("error", () => client.destroy());
}

async function listen(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}
