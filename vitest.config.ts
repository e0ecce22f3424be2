import { defineConfig } from "vitest/config";

// Many tests need Linux: its shell, signals, /proc or bubblewrap. These need none of that, and pass under Wine.
const PORTABLE = [
  "test/{core,dialects,formats,policy,present}/*.test.ts",
  "test/backends/models.test.ts",
  "test/backends/gemini-api/{agent,api,turns}.test.ts",
  "test/context/pack.test.ts",
  "test/executor/edit.test.ts",
  "test/ledger/{events,file,records,runs,verify}.test.ts",
  "test/mcp/protocol.test.ts",
  "test/propose/fences.test.ts",
  "test/replay/formats.test.ts",
  "test/setup/configs.test.ts",
  "test/workspace/{glob,secrets}.test.ts",
];

const runsAll = process.platform === "linux" || Boolean(process.env.GRAVLOCK_TEST_ALL);
if (!runsAll) console.warn("Running only the portable tests. Set GRAVLOCK_TEST_ALL=1 to try them all.");

export default defineConfig({
  test: {
    include: runsAll ? ["test/**/*.test.ts"] : PORTABLE,
    globalSetup: "test/support/global-setup.ts",
    // They spend most of their time waiting on other processes, so no core is held back.
    maxWorkers: "100%",
    // Most tests start real processes, which a busy machine can make slow. No test measures time.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 20 } },
  },
});
