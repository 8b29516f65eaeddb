import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import { example, reporting, resultsOf, startSearchEngine, TOOL_SWITCH, WEB_ACCESS } from "../support/extensions.ts";
import { freshHome } from "../support/fixtures.ts";
import { ROOT } from "../support/home.ts";
import { call, NEVER } from "../support/model.ts";
import { startPi } from "../support/pi.ts";
import { sh } from "../support/repository.ts";
import { until } from "../support/until.ts";

const OPTIONS = { worktree: true, tools: "full-tools" };

/** A repository with no git identity, a commit hook that fails, and an uncommitted change. */
async function repositoryPi(runner) {
  const home = await freshHome({ subagents: { runner }, files: { "project/file.txt": "original" } });
  home.commitAll();
  home.git("config", "user.useConfigOnly", "true");
  chmodSync(home.write("project/.git/hooks/pre-commit", "#!/bin/sh\nexit 1\n"), 0o755);
  home.write("project/file.txt", "the user's draft");
  return startPi(home);
}

const editing = (pi, name, then) =>
  pi.model.on(name, { calls: ["file.txt", "new.txt"].map((path) => ["write", { path, content: name }]) }, then);
const edited = (pi, name) => until(() => pi.model.requestsFor(name).length === 2);

it.each(["process", "in-process"])("on the %s runner, each child's work is saved however it ends", async (runner) => {
  const pi = await repositoryPi(runner);
  const { home } = pi;
  const subagents = [
    { prompt: editing(pi, "Done", "Ok") },
    { prompt: editing(pi, "Cancelled", NEVER) },
    { prompt: editing(pi, "Late", NEVER), timeoutMs: 4000 },
    { prompt: editing(pi, "Quit", NEVER) },
  ];
  await pi.tool("subagent_batch", { subagents: subagents.map((item) => ({ ...item, ...OPTIONS })) });
  await edited(pi, "Cancelled");
  await pi.tool("subagent_cancel", { id: "sa-2" });
  await Promise.all([pi.ended("sa-1"), pi.ended("sa-3"), edited(pi, "Quit")]);
  await pi.quit();

  const records = (await (await startPi(home, ["-c"])).tool("subagent_list")).subagents.toSorted(
    (a, b) => a.createdAt - b.createdAt || a.id.localeCompare(b.id),
  );
  expect(records.map(({ stopReason }) => stopReason)).toEqual(["stop", "cancelled", "run_timeout", "shutdown"]);
  for (const { label, branch, worktree, changes } of records) {
    expect(branch).toBe(`subagent/${label.toLowerCase()}`);
    expect(changes).toEqual([
      { path: "file.txt", added: 1, removed: 1 },
      { path: "new.txt", added: 1, removed: 0 },
    ]);
    expect([home.git("diff", "--name-only", "main", branch), home.git("show", `${branch}:new.txt`)]).toEqual([
      "new.txt",
      label,
    ]);
    expect(readFileSync(`${worktree}/file.txt`, "utf8")).toBe(label);
  }
  expect([
    home.read("project/file.txt"),
    home.git("status", "--porcelain"),
    home.git("branch", "--show-current"),
  ]).toEqual(["the user's draft", "M file.txt", "main"]);
  const again = await startPi(home, ["-c"]);
  for (const { id } of records) await again.tool("subagent_apply", { id, discard: true });
  await again.command("/subagent-clear --all");
  expect([readdirSync(`${home.agentDir}/subagent-worktrees`), home.git("for-each-ref", "--format=%(refname)")]).toEqual(
    [[], "refs/heads/main"],
  );
});

it("makes no branch without changes, guards the checkout, and continues from a branch", async () => {
  const pi = await repositoryPi("in-process");
  const { cwd, root, agentDir } = pi.home;
  symlinkSync(cwd, `${root}/link`);
  symlinkSync(`${cwd}/not-yet.txt`, `${root}/dangling`);
  for (const path of [
    `${cwd}/file.txt`,
    `${root}/link/new/file.txt`,
    `file://${cwd}/file.txt`,
    `${agentDir}/subagent-worktrees/earlier/file.txt`,
    `${root}/dangling`,
    ".git/config",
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

it("applies an ignored file that the child wrote, with the user's own edit in its folder, and says what went", async () => {
  const pi = await repositoryPi("in-process");
  pi.home.write("project/.gitignore", "out/\n");
  const calls = [
    ["write", { path: "out/findings.md", content: "kept" }],
    ["bash", { command: "mkdir -p out; touch out/build.o" }],
  ];
  const { id, worktree } = await pi.run(pi.model.on("Report", { calls }, "Ok"), OPTIONS);
  expect((await pi.tool("subagent_result", { id })).text).toContain(
    `not applied: "out/build.o".\nIts files are in ${worktree}.`,
  );
  writeFileSync(`${worktree}/tweak.txt`, "mine");
  expect((await pi.tool("subagent_apply", { id })).text).toMatch(
    /Removed its worktree.* went with the worktree: "out\/build.o"/,
  );
  expect([pi.home.read("project/out/findings.md"), pi.home.read("project/tweak.txt"), existsSync(worktree)]).toEqual([
    "kept",
    "mine",
    false,
  ]);
});

it("keeps CRLF in a file that the child writes anew, unless it means to convert it", async () => {
  const pi = await repositoryPi("in-process");
  const names = ["rewritten", "converted", "edited"];
  for (const name of names) pi.home.write(`project/${name}`, "a\r\nb\r\n");
  const calls = [
    ["write", { path: "rewritten", content: "a\nB\n" }],
    ["write", { path: "converted", content: "a\nb\n" }],
    ["edit", { path: "edited", edits: [{ oldText: "b", newText: "B" }] }],
  ];
  const convert = call("bash", { command: "sed -i 's/\\r//' edited" });
  const { id } = await pi.run(pi.model.on("Rewrite", { calls }, convert, "Ok"), OPTIONS);
  expect((await pi.tool("subagent_apply", { id })).changes.at(-1)).toEqual({ path: "rewritten", added: 1, removed: 1 });
  expect(names.map((name) => pi.home.read(`project/${name}`))).toEqual(["a\r\nB\r\n", "a\nb\n", "a\nB\n"]);
});

it("a child whose Pi is killed while its work is being saved keeps its answer", async () => {
  const first = await repositoryPi("in-process");
  first.home.write("project/.git/info/attributes", "new.txt filter=slow");
  first.home.git(
    "config",
    "filter.slow.clean",
    "test -e $HOME/go || { touch $HOME/saving; until test -e $HOME/go; do sleep 0.05; done; }; cat",
  );
  const id = await first.spawn(editing(first, "Finish", "The answer"), OPTIONS);
  await until(() => existsSync(`${first.home.root}/saving`));
  await first.stop("SIGKILL");
  first.home.write("go", "");
  const pi = await startPi(first.home, ["-c"]);
  expect((await pi.tool("subagent_apply", { id })).isError).toBe(false);
  expect(await pi.tool("subagent_result", { id })).toMatchObject({ state: "completed", result: "The answer" });
  expect(pi.home.read("project/new.txt")).toBe("Finish");
});

it("each continuation stores as many entries as the one before", async () => {
  const pi = await repositoryPi("in-process");
  await pi.run(editing(pi, "Run 1", "Ok"), OPTIONS);
  const counts = [];
  for (const run of [2, 3, 4, 5]) {
    const before = pi.entries("subagent_work").length;
    await pi.ended(
      (await pi.tool("subagent_send", { id: `sa-${run - 1}`, message: editing(pi, `Run ${run}`, "Ok") })).id,
    );
    counts.push(pi.entries("subagent_work").length - before);
  }
  expect(counts).toEqual([3, 3, 3, 3]);
  await pi.tool("subagent_apply", { id: "sa-5" });
  await pi.quit();
  const { subagents } = await (await startPi(pi.home, ["-c"])).tool("subagent_list");
  expect(subagents.map(({ work }) => work.state)).toEqual(Array(5).fill("applied"));
});

it.each(["in-process", "process"])(
  "on the %s runner, a worktree child and its own child run its code",
  async (runner) => {
    const files = { "project/bin/tool": "#!/bin/sh\necho user", "project/src/app.py": "print('user')" };
    const home = await freshHome({ subagents: { runner, maxDepth: 2 }, files });
    chmodSync(`${home.cwd}/bin/tool`, 0o755);
    home.commitAll();
    // This is all that an editable install of a project with a src layout leaves in an environment.
    sh(home.cwd, "python3 -m venv --without-pip .venv; echo $PWD/src > $(echo .venv/lib/*/site-packages)/app.pth");
    home.env.VIRTUAL_ENV = `${home.cwd}/.venv`;
    home.env.PATH = `${home.cwd}/bin:${home.cwd}/.venv/bin:${home.env.PATH}`;
    const pi = await startPi(home);
    const calls = [["bash", { command: "sed -i s/user/child/ bin/tool src/app.py; tool; python -c 'import app'" }]];
    for (const nested of [false, true])
      expect(await resultsOf(pi, calls, { ...OPTIONS, nested })).toEqual(["child\nchild"]);
  },
);

it("saves the work of a killed Pi's child when the session is opened, and resumes it in the same folder", async () => {
  const first = await repositoryPi("in-process");
  const id = await first.spawn(editing(first, "Killed", NEVER), OPTIONS);
  await edited(first, "Killed");
  const before = await first.tool("subagent_status", { id });
  await first.stop("SIGKILL");
  const pi = await startPi(first.home, ["-c"]);
  await expect
    .poll(() => pi.tool("subagent_status", { id }))
    .toMatchObject({ state: "orphaned", worktree: before.worktree, branch: "subagent/killed" });
  pi.model.on("Killed", call("bash", { command: "pwd; cat new.txt" }), ({ last }) => last);
  await pi.command("/subagent-resume");
  expect(await pi.ended("sa-2")).toMatchObject({
    status: { branch: "subagent/killed" },
    outcome: { result: `${before.worktree}\nKilled` },
  });
});

it("plays the Wayfinder story: uncommitted tickets, web research, and a branch of its own for each finding", async () => {
  const files = { "project/README.md": "A project" };
  const settings = { extensions: ["permission-gate.ts", "protected-paths.ts"].map(example) };
  const home = await freshHome({ packages: [ROOT, WEB_ACCESS], settings, files });
  await startSearchEngine(home);
  home.commitAll();
  const pi = await startPi(home);
  const names = ["plums", "pears", "figs"];
  await pi.say("Write the tickets", {
    calls: names.map((name) => ["write", { path: `tickets/${name}.md`, content: name }]),
  });
  const status = home.git("status", "--porcelain");
  const subagents = names.map((name) => ({
    ...OPTIONS,
    prompt: pi.model.on(
      `Research tickets/${name}.md`,
      call("read", { path: `tickets/${name}.md` }),
      ({ last }) => call("web_search", { query: last }),
      ({ last }) => call("write", { path: `research/${name}.md`, content: last }),
      call("bash", { command: `git switch -c research/${name}` }),
      "Written.",
    ),
  }));
  const { results, text } = await pi.tool("subagent_batch", { subagents, wait: true });
  expect(results.map(({ branch }) => branch)).toEqual(names.map((name) => `research/${name}`));
  for (const name of names) {
    expect(home.git("diff", "--name-only", "main", `research/${name}`)).toBe(`research/${name}.md`);
    expect(home.git("show", `research/${name}:research/${name}.md`)).toContain(`All about ${name}`);
  }
  expect(text).toMatch(
    /Changed "research\/plums.md" \+\d+ -0.\nTo merge its changes .* call subagent_apply with id sa-1/,
  );
  expect([home.git("status", "--porcelain"), home.git("branch", "--show-current")]).toEqual([status, "main"]);
  expect((await pi.tool("subagent_clear", { ids: ["sa-1"] })).text).toContain("never applied stays in: research/plums");
});

it("lets three workers run the tests on uncommitted work, and applies their changes one after another", async () => {
  const files = {
    "project/.gitignore": "node_modules/\n",
    "project/node_modules/lib/index.js": "module.exports = 'tests pass';",
    "project/list.txt": "a\n\n\nb\n\n\nc\n",
  };
  const home = await freshHome({ files: { ...files, ...TOOL_SWITCH } });
  home.commitAll();
  home.write("project/test.js", "console.log(require('lib'));");
  home.write("project/list.txt", "a\n\n\nb\n\n\nc\n\n\ndraft\n");
  const pi = await startPi(home);
  const edit = (line, to) => ["edit", { path: "list.txt", edits: [{ oldText: `${line}\n\n`, newText: `${to}\n\n` }] }];
  const subagents = [
    ["a", "A"],
    ["b", "B"],
    ["c", "C"],
    ["a", "other"],
  ].map(([line, to]) => ({
    ...OPTIONS,
    prompt: reporting(pi.model, `Make ${to}`, edit(line, to), ["bash", { command: "node test.js" }]),
  }));
  const { results } = await pi.tool("subagent_batch", { subagents, wait: true });
  expect(results.map(({ result }) => JSON.parse(result)[1])).toEqual(Array(4).fill("tests pass"));

  await pi.command("/test-tools read subagent_apply");
  expect(await pi.tool("subagent_apply", { id: "sa-1" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("edit or write"),
  });
  await pi.command("/test-tools edit subagent_apply");
  for (const id of ["sa-1", "sa-2", "sa-3"])
    expect((await pi.tool("subagent_apply", { id })).changes).toEqual([{ path: "list.txt", added: 1, removed: 1 }]);
  expect(await pi.tool("subagent_apply", { id: "sa-4" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("list.txt"),
  });
  expect(home.read("project/list.txt")).toBe("A\n\n\nB\n\n\nC\n\n\ndraft\n");
  expect([home.git("diff", "--cached"), home.git("rev-list", "--count", "HEAD")]).toEqual(["", "1"]);
});

it("runs worktreeSetup as the child's activity, outside the start timeout, and says what is missing", async () => {
  const subagents = {
    startupTimeoutMs: 5000,
    worktreeSetup: "until [ -e $HOME/go ]; do sleep 0.05; done; echo built > built.txt",
  };
  const files = {
    "above/repo/.gitignore": ".env\n",
    "above/repo/.env": "secret",
    "above/AGENTS.md": "A rule from above.",
  };
  const home = await freshHome({ subagents, files });
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    ["commit", "-qm", "Start"],
  ])
    home.git("-C", "../above/repo", ...args);
  const pi = await startPi(home);
  const id = await pi.spawn(reporting(pi.model, "Look", ["read", { path: "built.txt" }]), {
    ...OPTIONS,
    cwd: "../above/repo",
  });
  await expect.poll(async () => (await pi.tool("subagent_status", { id })).lastEvent).toContain("until [");
  await new Promise((resolve) => setTimeout(resolve, subagents.startupTimeoutMs));
  home.write("go", "");
  expect((await pi.ended(id)).outcome.result).toBe('["built"]');
  expect(pi.model.requestsFor("Look")[0]).toMatchObject({
    last: expect.stringMatching(/not in your worktree: "\.env"/),
    system: expect.stringContaining("A rule from above."),
  });
});

it.each(["in-process", "process"])(
  "counts what a failed child's edits did in the shared checkout, on the %s runner",
  async (runner) => {
    const pi = await repositoryPi(runner);
    const calls = [
      ["write", { path: "docs/new.md", content: "one\ntwo\n" }],
      ["edit", { path: "file.txt", edits: [{ oldText: "draft", newText: "text" }] }],
    ];
    const { id } = await pi.run(pi.model.on("Fail late", { calls }, { status: 400 }), { tools: "full-tools" });
    const { state, changes, text } = await pi.tool("subagent_result", { id });
    expect([state, changes.toSorted((a, b) => a.path.localeCompare(b.path))]).toEqual([
      "failed",
      [
        { path: "docs/new.md", added: 2, removed: 0 },
        { path: "file.txt", added: 1, removed: 1 },
      ],
    ]);
    expect(text).toContain("Changed 2 files, +3 -1");
    expect((await pi.run("Only read")).changes).toBeNull();
  },
);

it("cancels a checkout that hangs, and leaves nothing of it", async () => {
  const pi = await repositoryPi("in-process");
  pi.home.write("project/.git/info/attributes", "* filter=slow");
  pi.home.git("config", "filter.slow.clean", "sleep 300");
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

it("a child's stash is its own", async () => {
  const pi = await repositoryPi("in-process");
  pi.home.git("stash");
  const command =
    "git stash list; echo child > file.txt; git -c user.name=C -c user.email=c@example.invalid stash -q; git stash pop -q; cat file.txt";
  expect(await resultsOf(pi, [["bash", { command }]], OPTIONS)).toEqual(["child"]);
  expect(pi.home.git("show", "stash:file.txt")).toBe("the user's draft");
});

it("discarding a continued child's work names the run that shared it", async () => {
  const pi = await repositoryPi("in-process");
  await pi.run(editing(pi, "First", "Done."), OPTIONS);
  await pi.ended((await pi.tool("subagent_send", { id: "sa-1", message: "More" })).id);
  expect((await pi.tool("subagent_apply", { id: "sa-2", discard: true })).text).toContain(
    "Discarded the work of sa-2 and sa-1. Removed its worktree and its branch subagent/first.",
  );
});
