import { acpChannel } from "./acp/channel.ts";
import { AcpPool } from "./acp/pool.ts";
import type { Channel } from "./channel.ts";
import { headlessChannel } from "./headless/channel.ts";
import { packagedVersion } from "./installation.ts";
import type { Cli } from "./launch.ts";
import { probe } from "./probe.ts";

/** All that the ACP channel passes. A build that lacks one refuses to start. */
const ACP_FLAGS = ["--acp", "--admin-policy", "--extensions", "--allowed-mcp-server-names"];

/** One build of the CLI: which channel it has, and its processes. */
export class Build {
  readonly cli: Cli;
  readonly pool: AcpPool;
  #channel: Channel | undefined;
  #version: string | undefined;

  constructor(cli: Cli) {
    this.cli = cli;
    this.pool = new AcpPool(cli);
  }

  async version(): Promise<string | undefined> {
    this.#version ??= packagedVersion(this.cli.executable);
    this.#version ??= (await probe(this.cli, ["--version"]))?.match(/\d+\.\d+\.\d\S*/)?.[0];
    return this.#version;
  }

  /** A start costs 1.5 s, so ACP is simply tried, and the process is kept for the turn that follows. */
  async channel(signal: AbortSignal): Promise<Channel> {
    if (this.#channel) return this.#channel;
    try {
      await (await this.pool.lease(signal)).release();
      this.#channel ??= acpChannel(this.cli, this.pool);
    } catch (error) {
      const help = await probe(this.cli, ["--help"], signal);
      const flags = new Set(help?.match(/--[a-z][a-z-]*/g));
      if (flags.size === 0 || ACP_FLAGS.every((flag) => flags.has(flag))) throw error;
      this.#channel ??= headlessChannel(this.cli, flags);
    }
    return this.#channel;
  }
}
