import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { expect, it } from "vitest";
import { CONTROLS, freshHome } from "../support/fixtures.ts";
import { call, NEVER } from "../support/model.ts";
import { startPi } from "../support/pi.ts";
import { until } from "../support/until.ts";

const OPTIONS = { worktree: true, tools: "full-tools" };

/** A repository with no git identity, a commit hook that fails, and an uncommitted change. */
async function repositoryPi(runner) {
  const home = await freshHome({ subagents: { runner }, files: { ...CONTROLS, "project/file.txt": "original" } });
  home.commitAll();
  home.git("config", "user.useConfigOnly", "true");
  chmodSync(home.write("project/.git/hooks/pre-commit", "#!/bin/sh\nexit 1\n"), 0o755);
  home.write("project/file.txt", "the user's draft");
  return startPi(home);
}

const editing = (pi, name, then) =>
  pi.model.on(name, { calls: ["file.txt", "new.txt"].map((path) => ["write", { path, content: name }]) }, then);
const edited = (pi, name) => until(() => pi.model.requestsFor(name).length === 2);

it.each(["process", "in-process"])(
  "on the %s runner, each child's work lands on its own branch however it ends",
  async (runner) => {
    const pi = await repositoryPi(runner);
    const { home } = pi;
    const subagents = [
      { prompt: editing(pi, "Done", "Ok") },
      { prompt: editing(pi, "Cancelled", NEVER) },
      { prompt: editing(pi, "Late", NEVER), timeoutMs: 4000 },
      { prompt: editing(pi, "Reloaded", NEVER) },
    ];
    expect(
      (await pi.tool("subagent_batch", { subagents: subagents.map((item) => ({ ...item, ...OPTIONS })) })).text,
    ).toContain("Uncommitted changes were left out");
    await edited(pi, "Cancelled");
    await pi.tool("subagent_cancel", { id: "sa-2" });
    await Promise.all([pi.ended("sa-1"), pi.ended("sa-3"), edited(pi, "Reloaded")]);
    await pi.command("/test-reload");

    const records = (await pi.tool("subagent_list")).subagents.toSorted(
      (a, b) => a.createdAt - b.createdAt || a.id.localeCompare(b.id),
    );
    expect(records.map(({ stopReason }) => stopReason)).toEqual(["stop", "cancelled", "run_timeout", "shutdown"]);
    for (const { label, branch, worktree } of records) {
      expect([home.git("show", `${branch}:file.txt`), home.git("show", `${branch}:new.txt`), worktree]).toEqual([
        label,
        label,
        null,
      ]);
    }
    expect([
      home.read("project/file.txt"),
      home.git("status", "--porcelain"),
      home.git("branch", "--show-current"),
    ]).toEqual(["the user's draft", "M file.txt", "main"]);
    expect(readdirSync(`${home.agentDir}/subagent-worktrees`)).toEqual([]);
  },
);

it("makes no branch without changes, guards the checkout, and continues from a branch", async () => {
  const pi = await repositoryPi("in-process");
  const { cwd, root, agentDir } = pi.home;
  symlinkSync(cwd, `${root}/link`);
  for (const path of [
    `${cwd}/file.txt`,
    `${root}/link/new/file.txt`,
    `file://${cwd}/file.txt`,
    `${agentDir}/subagent-worktrees/earlier/file.txt`,
  ]) {
    const stray = pi.model.on("Stray", call("write", { path, content: "x" }), ({ last }) => last);
    expect(await pi.run(stray, OPTIONS)).toMatchObject({
      branch: null,
      worktree: null,
      result: expect.stringContaining("user's checkout"),
    });
  }
  const { id, branch } = await pi.run(editing(pi, "First", "Ok"), OPTIONS);
  const sequel = await pi.tool("subagent_send", {
    id,
    message: pi.model.on("Second", call("read", { path: "new.txt" }), ({ last }) => last),
  });
  expect((await pi.ended(sequel.id)).outcome.result).toBe("First");
  pi.home.git("branch", "-D", branch);
  expect((await pi.ended((await pi.tool("subagent_send", { id, message: "Third" })).id)).event).toBe("completed");
});

it("keeps the worktree, and says where, when the work cannot be committed or Pi is killed", async () => {
  const pi = await repositoryPi("in-process");
  const locking = pi.model.on(
    "Lock",
    call("bash", { command: "echo kept > new.txt; touch $(git rev-parse --git-dir)/index.lock" }),
    "Ok",
  );
  const locked = await pi.run(locking, OPTIONS);
  expect(readFileSync(`${locked.worktree}/new.txt`, "utf8")).toBe("kept\n");
  const id = await pi.spawn(editing(pi, "Killed", NEVER), OPTIONS);
  await edited(pi, "Killed");
  await pi.stop("SIGKILL");
  const { state, worktree, text } = await (await startPi(pi.home, ["-c"])).tool("subagent_result", { id });
  expect([state, existsSync(`${worktree}/new.txt`), text.includes(worktree)]).toEqual(["orphaned", true, true]);
});

it("cancels a checkout that hangs, and leaves nothing of it", async () => {
  const pi = await repositoryPi("in-process");
  pi.home.write("project/.git/info/attributes", "* filter=slow");
  pi.home.git("config", "filter.slow.smudge", "sleep 300");
  const id = await pi.spawn("Never starts", OPTIONS);
  await until(() => pi.home.processes().some(({ command }) => command === "sleep 300"));
  expect(await pi.tool("subagent_cancel", { id })).toMatchObject({ state: "cancelled", worktree: null, branch: null });
  await expect.poll(pi.home.processes).toHaveLength(1);
});

it("works with a relative session folder", async () => {
  const home = await freshHome({ settings: { sessionDir: ".pi/sessions" }, files: { "project/file.txt": "" } });
  home.commitAll();
  expect((await (await startPi(home)).run("Elsewhere", OPTIONS)).state).toBe("completed");
});
