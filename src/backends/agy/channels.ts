import type { BackendSetup } from "../backend.ts";
import type { Build } from "./build.ts";

/** How an answer comes back. `terminal` is plain text, for builds that print none into a pipe. */
export type Channel = "stream-json" | "json" | "text" | "terminal";

/** The channels of a build, best first. */
export function channelsOf(build: Build, { system, settings }: BackendSetup): Channel[] {
  const hasTerminal = settings.agy.pty && system.host.platform !== "win32";
  return [...build.formats, "text", ...(hasTerminal ? (["terminal"] as const) : [])];
}

/** Whether one process takes several messages. */
export function takesMessages(build: Build, channel: Channel | undefined): boolean {
  return channel === "stream-json" && build.offers.has("--input-format");
}

export function isJson(channel: Channel): boolean {
  return channel === "stream-json" || channel === "json";
}
