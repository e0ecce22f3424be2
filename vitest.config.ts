import { availableParallelism } from "node:os";
import picomatch from "picomatch";
import { defineConfig, defineProject } from "vitest/config";
import { testFiles, tierOf } from "./test/support/tiers.ts";

// Many tests need Linux: its shell, signals, /proc or bubblewrap. These need none of that, and pass under Wine.
const PORTABLE = [
  "test/{core,dialects,formats,policy,present}/*.test.ts",
  "test/backends/models.test.ts",
  "test/backends/gemini-api/{agent,api,turns}.test.ts",
  "test/context/pack.test.ts",
  "test/executor/edit.test.ts",
  "test/ledger/{events,file,records,runs,verify}.test.ts",
  "test/mcp/protocol.test.ts",
  "test/tasks/change-mode/fences.test.ts",
  "test/tasks/replay/formats.test.ts",
  "test/admin/setup/configs.test.ts",
  "test/workspace/{glob,secrets}.test.ts",
];

const BUILD_BUNDLE = "test/support/global-setup.ts";

const runsAll = process.platform === "linux" || Boolean(process.env.GRAVLOCK_TEST_ALL);
if (!runsAll) console.warn("Running only the portable tests. Set GRAVLOCK_TEST_ALL=1 to try them all.");

const files = runsAll ? testFiles() : testFiles().filter((file) => picomatch.isMatch(file, PORTABLE));

export default defineConfig({
  test: {
    projects: [tier("unit"), tier("end-to-end", BUILD_BUNDLE), tier("stress", BUILD_BUNDLE)],
    // One more than the cores, since many tests wait on a timer or a database. In a tier, it would beat --maxWorkers.
    maxWorkers: availableParallelism() + 1,
  },
});

function tier(name: string, globalSetup?: string) {
  return defineProject({
    test: {
      name,
      include: files.filter((file) => tierOf(file) === name),
      globalSetup,
      // The sources keep no state in modules, so a worker loads them once for all its files.
      isolate: false,
      restoreMocks: true,
      // Most tests start real processes, which a busy machine can make slow. No test measures time.
      testTimeout: 240_000,
      hookTimeout: 240_000,
      expect: { requireAssertions: true, poll: { timeout: 60_000, interval: 20 } },
    },
  });
}
