import { unlessAborted } from "../../../core/abort.ts";
import { GravlockError } from "../../../core/errors.ts";
import type { Reply, Turn } from "../../backend.ts";
import type { Answer } from "../answer.ts";
import type { Channel } from "../channel.ts";
import { isLostSession } from "../conversation.ts";
import type { Cli } from "../launch.ts";
import { MESSAGE_LIMITS } from "../limits.ts";
import { SHELL_TOOL, toolsFor } from "../policy.ts";
import { hasSandbox, NO_SANDBOX, readOnly } from "../sandbox.ts";
import type { AcpPool, Lease } from "./pool.ts";
import { runAcpTurn } from "./turn.ts";

export function acpChannel(cli: Cli, pool: AcpPool): Channel {
  const runsCode = hasSandbox(cli.system.host);
  let models: string[] | undefined;

  async function runOn(lease: Lease, turn: Turn, answer: Answer): Promise<Reply> {
    try {
      return await runAcpTurn(cli, lease, turn, answer);
    } finally {
      models = lease.process.models ?? models;
      lease.spend(
        turn.media.reduce((sum, { bytes }) => sum + bytes.length, turn.text.length + answer.text.length),
      );
      await lease.release();
    }
  }

  async function runCode(turn: Turn, stage: string, answer: Answer): Promise<Reply> {
    const withoutCode = async (error?: unknown) => {
      turn.signal.throwIfAborted();
      answer.notices.push(error instanceof GravlockError ? `${NO_SANDBOX} ${error.reason}` : NO_SANDBOX);
      return runOn(await pool.shared(turn.signal), readOnly(turn), answer);
    };
    // A container cannot see the sessions that are stored on this machine.
    const unlessOutOfReach = (error: unknown) =>
      isLostSession(error) ? withoutCode(error) : Promise.reject(error);
    if (!runsCode) return withoutCode();
    return pool
      .own(turn.signal, stage)
      .then((lease) => runOn(lease, turn, answer).catch(unlessOutOfReach), withoutCode);
  }

  return {
    capabilities: {
      ...MESSAGE_LIMITS,
      channel: "acp",
      readsWorkspace: true,
      runsCode,
      confinedBy: "policy file",
    },

    async models(signal) {
      if (models) return models;
      // Only a session lists them, and opening one calls no model.
      const lease = await pool.shared(signal);
      try {
        await unlessAborted(lease.process.open(cli.emptyFolder, []), signal);
        models = lease.process.models;
        return models;
      } finally {
        lease.spend(0);
        await lease.release();
      }
    },

    async run(turn, answer) {
      const { access, signal } = turn;
      if (access.kind === "run-code") return runCode(turn, access.folder, answer);
      const hasShell = toolsFor(access).includes(SHELL_TOOL);
      return runOn(await (hasShell ? pool.own(signal) : pool.shared(signal)), turn, answer);
    },
  };
}
