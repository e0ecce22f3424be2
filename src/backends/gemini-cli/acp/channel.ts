import { unlessAborted } from "../../../core/abort.ts";
import type { Channel } from "../channel.ts";
import type { Cli } from "../launch.ts";
import { MESSAGE_LIMITS } from "../limits.ts";
import type { AcpPool } from "./pool.ts";
import { runAcpTurn } from "./turn.ts";

export function acpChannel(cli: Cli, pool: AcpPool): Channel {
  let models: string[] | undefined;
  return {
    capabilities: { ...MESSAGE_LIMITS, channel: "acp", readsWorkspace: true, confinedBy: "policy file" },

    async models(signal) {
      if (models) return models;
      // Only a session lists them, and opening one calls no model.
      const lease = await pool.lease(signal);
      try {
        await unlessAborted(lease.process.open(), signal);
        models = lease.process.models;
        return models;
      } finally {
        lease.spend(0);
        await lease.release();
      }
    },

    async run(turn, answer, gate) {
      const lease = await pool.lease(turn.signal);
      try {
        return await runAcpTurn(cli, lease, turn, answer, gate);
      } finally {
        models = lease.process.models ?? models;
        lease.spend(
          turn.media.reduce((sum, { bytes }) => sum + bytes.length, turn.text.length + answer.text.length),
        );
        await lease.release();
      }
    },
  };
}
