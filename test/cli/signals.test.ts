import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startGravlock } from "../support/product.ts";
import { eventually, HELD, rig } from "../tasks/worker/rig.ts";

const PAST_THE_ECHO_MS = 1000;

test.skipIf(process.platform === "win32")(
  "a second Ctrl-C ends a worker's wait, and it still gives its verdict",
  async () => {
    const { google, host, untilHeld } = await rig();
    const { child, output, done } = startGravlock(host, ["worker"]);
    const held = google.start().call(...HELD);
    await untilHeld();
    child.kill("SIGINT");
    await eventually(() => output.stderr).toContain("Signal again");
    await sleep(PAST_THE_ECHO_MS);
    child.kill("SIGINT");
    expect(await done).toMatchObject({ status: 0, stdout: expect.stringMatching(/^interrupted: /) });
    expect((await held).isError).toBe(true);
  },
);
