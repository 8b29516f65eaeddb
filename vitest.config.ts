import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    globalSetup: "test/support/caches.ts",
    // The limits are for a slow machine. No test waits for them.
    testTimeout: 90_000,
    hookTimeout: 90_000,
    maxWorkers: 3,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    projects: [
      // These mock modules.
      { extends: true, test: { name: "git", include: ["test/git/*.test.ts"] } },
      // Importing Pi and Effect again for each file would take longer than the unit tests do.
      {
        extends: true,
        test: { name: "rest", include: ["test/**/*.test.ts"], exclude: ["test/git/**"], isolate: false },
      },
    ],
  },
});
