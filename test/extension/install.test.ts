import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { freshHome } from "../support/fixtures.ts";
import { ROOT } from "../support/home.ts";
import { runPi, startPi } from "../support/pi.ts";
import { startRegistry } from "../support/registry.ts";

const run = promisify(execFile);

/** A home with no package yet, and a copy of the source in `source/` with nothing built. */
async function emptyHome() {
  const home = await freshHome({ packages: [] });
  const registry = await startRegistry();
  onTestFinished(registry.close);
  Object.assign(home.env, {
    npm_config_registry: registry.url,
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
  });
  const source = join(home.root, "source");
  for (const name of ["package.json", "package-lock.json", ".npmrc", "index.ts", "src", "agents", "scripts"])
    cpSync(join(ROOT, name), join(source, name), { recursive: true });
  // The local registry packs its own tarballs, so the lock file's checksums do not apply.
  home.write("source/package-lock.json", home.read("source/package-lock.json").replace(/"integrity": "[^"]+",/g, ""));
  return { home, source };
}

async function expectWorking(home, source) {
  const { PI_OFFLINE, ...online } = home.env;
  expect(await runPi({ ...home, env: online }, ["install", source])).toMatchObject({ code: 0 });
  const pi = await startPi(home);
  expect(await pi.run("Read", { agent: "scout" })).toMatchObject({ runner: "in-process", result: "Done: Read" });
  expect(await pi.run("Review", { agent: "reviewer" })).toMatchObject({ runner: "process", result: "Done: Review" });
  expect(await pi.command("/subagent-diagnostics")).not.toContain(ROOT);
}

it("installs from a packed tarball", async () => {
  const { home, source } = await emptyHome();
  cpSync(join(ROOT, "dist"), join(source, "dist"), { recursive: true });
  const { stdout } = await run("npm", ["pack", "--ignore-scripts", "--silent"], { cwd: source, env: home.env });
  await expectWorking(home, `npm:pi-subagent-inbox@file:${join(source, stdout.trim())}`);
});

it("installs from a git URL, and builds itself", async () => {
  const { home, source } = await emptyHome();
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    ["commit", "-qm", "Source"],
    ["clone", "-q", "--bare", ".", "../served/owner/repo.git"],
  ])
    home.git("-C", source, ...args);
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    spawn("git", ["daemon", "--inetd", "--export-all", `--base-path=${home.root}/served`], {
      stdio: [socket, socket, "ignore"],
    }).on("exit", () => socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  expect(existsSync(join(source, "dist"))).toBe(false);
  await expectWorking(home, `git:git://127.0.0.1:${server.address().port}/owner/repo.git`);
});

it("loads no second copy of Pi", async () => {
  const spy = `require("node:module").registerHooks({ load(url, context, next) { process.stderr.write(url + "\\n"); return next(url, context); } });`;
  const home = await freshHome({ files: { "spy.cjs": spy } });
  home.env.NODE_OPTIONS = `--require ${home.root}/spy.cjs`;
  const pi = await startPi(home);
  await pi.run("Work");
  const loaded = pi.stderr().split("\n");
  expect(loaded).toContainEqual(expect.stringContaining("dist/bundle.cjs"));
  expect(
    loaded.filter(
      (url) =>
        url.includes("@earendil-works") && !url.includes("pi-coding-agent/dist/bundle/") && !url.endsWith(".json"),
    ),
  ).toEqual([]);
});
