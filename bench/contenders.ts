import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeHome, ROOT } from "../test/support/home.ts";

const FOLDER = join(ROOT, ".bench");
const PEERS = { "@tintinweb/pi-subagents": "0.19.0", "pi-subagents": "0.88.1" };
const installed = (name: string) => join(FOLDER, "node_modules", name);

/** Each package with its own call for one background child. */
const CONTENDERS = {
  bare: { packages: [] },
  ours: { packages: [ROOT], spawn: (prompt) => ["subagent_spawn", { prompt }] },
  tintinweb: {
    packages: [installed("@tintinweb/pi-subagents")],
    spawn: (prompt) => [
      "Agent",
      { subagent_type: "general-purpose", prompt, description: "Bench", run_in_background: true },
    ],
  },
  "pi-subagents": {
    packages: [installed("pi-subagents")],
    spawn: (task) => ["subagent", { agent: "delegate", task, async: true }],
  },
};

export async function setUpContenders(names = Object.keys(CONTENDERS)) {
  if (!Object.keys(PEERS).every((name) => existsSync(installed(name)))) {
    mkdirSync(FOLDER, { recursive: true });
    writeFileSync(join(FOLDER, "package.json"), JSON.stringify({ private: true, dependencies: PEERS }));
    execFileSync("npm", ["install", "--legacy-peer-deps", "--ignore-scripts"], {
      cwd: FOLDER,
      stdio: ["ignore", 2, 2],
    });
  }
  return Promise.all(
    names.map(async (name) => {
      const { packages, spawn } = CONTENDERS[name];
      return { name, spawn, home: await makeHome({ packages, subagents: { maxConcurrent: 32 } }) };
    }),
  );
}
