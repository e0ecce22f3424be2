import { GravlockError } from "../../core/errors.ts";
import type { Environment } from "../../core/host.ts";

/** The proxy for an address, by the variables that curl reads. They come from the `Host`, not from `process.env`. */
export function proxyFor(target: URL, env: Environment): URL | undefined {
  const name = proxyVariable(target);
  const typed = variable(name, env);
  if (!typed || isExempt(target, variable("NO_PROXY", env))) return undefined;
  const proxy = usable(typed.includes("://") ? typed : `http://${typed}`);
  if (proxy) return proxy;
  // The value is not quoted, since it may hold a password.
  const reason = `${name} is not the address of an HTTP or HTTPS proxy.`;
  const remedy = `Write it as http://host:port, with any user and password percent-encoded, or add ${target.hostname} to NO_PROXY.`;
  throw new GravlockError("invalid_settings", reason, remedy);
}

export function proxyVariable({ protocol }: URL): string {
  return protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
}

function variable(name: string, env: Environment): string {
  return (env[name.toLowerCase()] || env[name] || "").trim();
}

function isExempt({ hostname, port, protocol }: URL, list: string): boolean {
  const ownPort = port || (protocol === "https:" ? "443" : "80");
  return list.split(/[\s,]+/).some((entry) => {
    const name = entry.toLowerCase().replace(/^\*?\./, "");
    const isCovered = (own: string) => own === name || own === `[${name}]` || own.endsWith(`.${name}`);
    return entry === "*" || (name !== "" && [hostname, `${hostname}:${ownPort}`].some(isCovered));
  });
}

function usable(address: string): URL | undefined {
  try {
    const url = new URL(address);
    // This throws for a stray %, as it would later, with the connection already open.
    decodeURIComponent(`${url.username}:${url.password}`);
    return ["http:", "https:"].includes(url.protocol) ? url : undefined;
  } catch {
    return undefined;
  }
}
