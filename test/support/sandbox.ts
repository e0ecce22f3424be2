import { currentHost } from "../../src/core/host.ts";
import { probeSandbox } from "../../src/system/sandbox.ts";
import { System } from "../../src/system/system.ts";

const system = new System(currentHost());
const probed = await probeSandbox(system);
await system.close();

/** This machine's real sandbox. Where there is none, tests skip with `describe.skipIf(!sandbox)`. */
export const sandbox = "unavailable" in probed ? undefined : probed;
