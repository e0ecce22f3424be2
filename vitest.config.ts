import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    // They spend most of their time waiting on other processes, so no core is held back.
    maxWorkers: "100%",
    // Most tests start real processes, which a busy machine can make slow. No test measures time.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 20 } },
  },
});
