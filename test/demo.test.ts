import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { testHost } from "./support/machine.ts";

test("the demo says that its model is scripted, and goes from a question to an applied change", async () => {
  const cwd = fileURLToPath(new URL("..", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "scripts/demo.ts"], {
    cwd,
    env: testHost().env,
  });
  expect(stdout).toMatch(
    /scripted.*bad_discount, bad_quantity.*delivery: partial.*stale_edit.*outside_workspace.*delivery: unverified\. 1 test passes only because.*delivery: verified\. Fixes 1 test.*Applied/s,
  );
});
