// Loads dist/bundle.cjs once in a process. A git checkout builds it first if it is missing or stale, because
// package managers often skip install scripts.
import { execFile } from "node:child_process";
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";

type Bundle = typeof import("./src/extension/main.ts");
type Packages = Readonly<Record<string, unknown>>;

interface BundleFile {
  readonly build: string;
  evaluate(require: (id: string) => unknown): Bundle;
}

interface Running {
  readonly bundle: Bundle;
  /** Identifies the code of the bundle. */
  readonly build: string;
}

/** The package cannot run, for a reason that the message tells the user how to fix. */
export class CannotLoad extends Error {}

const BUILD_TIMEOUT_MS = 120_000;

const buildScript = (root: string): string => join(root, "scripts", "build.mjs");

/** A packed package has no build script. It runs the bundle that it came with, and never writes to its folder. */
const isCheckout = (root: string): boolean => existsSync(buildScript(root));

function lastBuild(root: string): string | undefined {
  const path = join(root, "dist", "build-id");
  return existsSync(path) && existsSync(join(root, "dist", "bundle.cjs")) ? readFileSync(path, "utf8") : undefined;
}

/** The build that a Pi started now would run. */
function buildOnDisk(root: string): string | undefined {
  if (!isCheckout(root)) return lastBuild(root);
  const script: { sourceHash(root: string): string } = createRequire(buildScript(root))("./source-hash.cjs");
  return script.sourceHash(root);
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function adviceAfter(root: string, output: string): string {
  const repair = `"npm install --omit=dev --ignore-scripts && node scripts/build.mjs" in ${root}`;
  if (!isWritable(root)) return `its folder is read-only, so it cannot build itself. As its owner, run ${repair}.`;
  const reason = /^.*error.*$/im.exec(output.replace(/^\s*(throw |\d+ \|).*$/gm, ""))?.[0] ?? output;
  return `it could not build itself. Run ${repair}, then /reload. The build said: ${reason.trim()}`;
}

function runBuild(root: string): Promise<void> {
  // With BUN_BE_BUN, a Bun-compiled Pi acts as Bun itself. Any other compiled Pi cannot run a script.
  const runsScripts = "bun" in process.versions || /^node/i.test(basename(process.execPath));
  // Without --no-install, Bun would fetch missing dependencies by itself, in any version.
  const args = [...("bun" in process.versions ? ["--no-install"] : []), buildScript(root)];
  const env = { ...process.env, BUN_BE_BUN: "1", NO_COLOR: "1" };
  const options = { cwd: root, env, timeout: BUILD_TIMEOUT_MS, windowsHide: true };
  return new Promise((resolve, reject) => {
    execFile(runsScripts ? process.execPath : "node", args, options, (error, _stdout, stderr) =>
      error ? reject(new CannotLoad(adviceAfter(root, stderr || error.message))) : resolve(),
    );
  });
}

/**
 * V8 compiles a function when it is first called, which is too late for the compile cache that Pi turns on. That would
 * be a quarter of the time that a session's first child takes to start.
 */
function compilingAll<A>(load: () => A): A {
  if ("bun" in process.versions || !process.getBuiltinModule("node:module").getCompileCacheDir()) return load();
  const v8 = process.getBuiltinModule("node:v8");
  v8.setFlagsFromString("--no-lazy");
  try {
    return load();
  } finally {
    v8.setFlagsFromString("--lazy");
  }
}

async function evaluate(root: string, packages: Packages): Promise<Running> {
  const wanted = buildOnDisk(root);
  if (wanted === undefined) throw new CannotLoad(`${root} has no bundle. Run "pi remove" and "pi install" for it.`);
  // Another Pi may have finished the same build while ours failed, as Windows refuses to replace an open file.
  if (wanted !== lastBuild(root))
    await runBuild(root).catch((error: unknown) => (wanted === lastBuild(root) ? undefined : Promise.reject(error)));
  const load = createRequire(join(root, "index.ts"));
  const file: BundleFile = compilingAll(() => load("./dist/bundle.cjs"));
  return { build: file.build, bundle: file.evaluate((id) => packages[id] ?? load(id)) };
}

function hasChanged(root: string, build: string): boolean {
  try {
    return buildOnDisk(root) !== build;
  } catch {
    // Files vanish while an update is under way.
    return true;
  }
}

/** Pi evaluates this file again on /reload, but running subagents live in the bundle, so it is kept on `globalThis`. */
export async function loadBundle(root: string, packages: Packages): Promise<Running & { readonly outdated: boolean }> {
  const loads = globalThis as Record<symbol, Promise<Running> | undefined>;
  const key = Symbol.for(`pi-subagent-inbox:${root}`);
  const earlier = loads[key];
  if (earlier) {
    const running = await earlier;
    return { ...running, outdated: hasChanged(root, running.build) };
  }
  const first = evaluate(root, packages);
  loads[key] = first;
  // After a failure, /reload tries again.
  first.catch(() => delete loads[key]);
  return { ...(await first), outdated: false };
}
