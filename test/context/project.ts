import { gatherContext } from "../../src/context/gather.ts";
import { packContext } from "../../src/context/pack.ts";
import { secretRules } from "../../src/workspace/secrets.ts";
import { Visibility } from "../../src/workspace/visibility.ts";
import { setUp, testHost } from "../support/machine.ts";

const ROOMY = { maxTextBytes: 1e7, mediaTypes: ["image/png", "application/pdf"], maxMediaBytes: 1e7 };

/** A workspace that holds these files, and ways to pack a prompt against it. */
export function project(files, overrides = {}) {
  const { host, system } = setUp(testHost({ files, ...overrides }));
  const pack = async (prompt, { limits = {}, allow = [], encodingOf = undefined, ...request } = {}) => {
    const secrets = secretRules(allow);
    const { workspace, signal } = { workspace: host.cwd, signal: undefined, ...request };
    const visibility = workspace
      ? new Visibility({ system, workspace, secrets, signal, encodingOf })
      : undefined;
    const context = await gatherContext({ prompt, visibility, system, secrets, ...request });
    return packContext(context, { ...ROOMY, ...limits });
  };
  const attached = async (prompt, request = {}) =>
    (await pack(prompt, request)).manifest.attached.map(({ path, lines }) =>
      lines ? `${path}:${lines.map(({ start, end }) => `${start}-${end}`)}` : path,
    );
  return { host, root: host.cwd, pack, attached };
}
