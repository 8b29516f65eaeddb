// What a child finds in a new worktree.
import { spawn } from "node:child_process";
import { existsSync, realpathSync, statSync, writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { expect, it, onTestFinished, vi } from "vitest";
import { run } from "../../src/layers/worktrees/system.ts";
import { filesOf, gitFolderOf, pathsIn, read, repository, SUBMODULE, sh, write } from "../support/repository.ts";
import { until } from "../support/until.ts";

it("is the working copy of the spawn's moment, after a restart and a garbage collection", async () => {
  const repo = repository({}, "echo staged > staged; git add staged; echo draft > file.txt; echo new > untracked");
  const atSpawn = filesOf(repo.root);
  const planned = await repo.plan();
  repo.sh("echo later > file.txt; rm untracked; git gc -q --prune=now");
  const open = await repo.restart().setUp(planned);
  expect([filesOf(open.path), open.sh("git status --porcelain")]).toEqual([atSpawn, ""]);
  expect([repo.folder, open.path].map((path) => statSync(path).mode & 0o77)).toEqual([0, 0]);
  expect(open.notes).toMatch(/git checkout -- FILE undoes only your edits.*pushing is off/);
  open.sh("echo child > file.txt; git checkout -- file.txt");
  expect(filesOf(open.path)).toEqual(atSpawn);
});

it("has the user's bytes where git would see no change", async () => {
  const repo = repository(
    { ".gitattributes": "*.nb filter=strip\n*.txt text\n", "a.nb": "code\noutput\n", "crlf.txt": "a\r\n", hidden: "1" },
    `git config filter.strip.clean 'grep -v output'; git config filter.strip.smudge cat; git add --renormalize .
    git commit -qm Strip; git update-index --assume-unchanged hidden; echo 2 > hidden`,
  );
  expect([repo.sh("git status --porcelain"), filesOf((await repo.open()).path)]).toEqual(["", filesOf(repo.root)]);
});

it("a batch shares one snapshot, a later spawn gets its own, and a plan that is not kept leaves nothing", async () => {
  const repo = repository({}, "echo one > file.txt");
  const edit = Effect.sync(() => repo.sh("echo more >> file.txt"));
  const snapshot = Effect.map(repo.service.plan(repo.root, null), ({ origin }) => origin.snapshot);
  const [first, , second, later] = await Effect.runPromise(
    Effect.scoped(Effect.all([snapshot, edit, snapshot, Effect.scoped(snapshot)])),
  );
  expect([second === first, later === first, repo.left()]).toEqual([true, false, []]);
});

it("is refused without a repository or a commit", async () => {
  const repo = repository({}, "mkdir ../plain; git init -q ../empty");
  await expect(repo.plan({ cwd: "../empty" })).rejects.toThrow("has no commit yet");
  await expect(repo.plan({ cwd: "../plain" })).rejects.toThrow("needs a git repository");
  expect(repo.left()).toEqual([]);
});

it("leaves out and names what is too large, too many, a repository or a link that leads out", async () => {
  const repo = repository(
    {},
    `truncate -s 1G huge.bin; echo draft > draft.txt; git init -q inner; touch inner/a; ln -s /etc outside
    mkdir dump; (cd dump; seq 20001 | xargs touch)`,
  );
  const open = await repo.open();
  expect(Object.keys(filesOf(open.path))).toEqual(["draft.txt", "file.txt"]);
  for (const name of ["huge.bin", "dump", "inner", "outside"]) expect(open.notes).toContain(`"${name}"`);
});

it("leaves out and names what the user may not read", async () => {
  const names = ["ignored/a", "untracked", "folder/a", "node_modules/closed/a", "node_modules/open/a", "AGENTS.md"];
  const repo = repository({ ".gitignore": "ignored/\nnode_modules/\nAGENTS.md\n" });
  write(repo.root, Object.fromEntries(names.map((name) => [name, name])));
  const closed = ["ignored", "untracked", "folder", "node_modules/closed", "AGENTS.md"];
  repo.sh(`chmod 0 ${closed.join(" ")}`);
  vi.stubEnv("HOME", repo.home);
  // Root may read anything, so it acts as nobody.
  const user = process.geteuid();
  if (user === 0) {
    wrapGit(repo, "", `PATH='${process.env.PATH}' exec setpriv --reuid=65534 git "$@"`);
    const [bin, ...path] = process.env.PATH.split(":");
    writeFileSync(`${bin}/cp`, `#!/bin/sh\nPATH='${path.join(":")}' exec setpriv --reuid=65534 cp "$@"`, {
      mode: 0o755,
    });
    repo.sh(`chown -R 65534 ${repo.home}`);
    // The process that starts commands outlives this test, so it must be there before the user changes.
    await Effect.runPromise(run("true", [], { cwd: "/" }));
  }
  process.seteuid(user || 65534);
  const open = await repo.open().finally(() => {
    process.seteuid(user);
    repo.sh(`chmod 700 ${closed.join(" ")}`);
  });
  expect(Object.keys(filesOf(open.path))).toEqual([".gitignore", "file.txt", "node_modules/open/a"]);
  for (const name of closed) expect(open.notes).toContain(`"${name}"`);
});

it("leaves out a file that is being written all the time, and says so", async () => {
  const repo = repository({}, "head -c 9000000 /dev/urandom > busy.db; echo draft > draft.txt");
  const script = `const fs = require("node:fs"), file = fs.openSync("busy.db", "r+"); console.log("writing");
    for (let n = 0; ; n++) fs.writeSync(file, String(n), (n * 4096) % 9e6);`;
  const writer = spawn(process.execPath, ["-e", script], { cwd: repo.root });
  onTestFinished(() => void writer.kill("SIGKILL"));
  await new Promise((resolve) => writer.stdout.once("data", resolve));
  const open = await repo.open();
  expect([Object.keys(filesOf(open.path)), open.notes]).toEqual([
    ["draft.txt", "file.txt"],
    expect.stringContaining('"busy.db"'),
  ]);
});

it("has dependencies of its own, whose workspace links and scripts lead into the worktree", async () => {
  const repo = repository(
    {
      ".gitignore": "node_modules/\n",
      "node_modules/a/index.js": "a",
      "packages/b/index.js": "b",
      "packages/b/node_modules/c/index.js": "c",
      "../linked/index.js": "linked",
    },
    `cd node_modules; ln -s ../packages/b b; ln -s $PWD/../packages/b absolute; ln -s ../../linked linked
    mkdir .bin; printf '#!/bin/sh\\necho %s' $PWD > .bin/where; chmod +x .bin/where`,
  );
  const before = [filesOf(repo.root), gitFolderOf(repo.root)];
  const open = await repo.open();
  expect(["b", "absolute", "linked"].map((name) => realpathSync(`${open.path}/node_modules/${name}`))).toEqual([
    `${open.path}/packages/b`,
    `${open.path}/packages/b`,
    `${repo.home}/linked`,
  ]);
  expect(open.sh("cat node_modules/a/index.js node_modules/b/node_modules/c/index.js")).toBe("ac");
  expect(open.sh("node_modules/.bin/where")).toBe(`${open.path}/node_modules`);
  open.sh("echo more >> node_modules/a/index.js; rm -r packages/b/node_modules/c");
  expect((await repo.save(open)).work).toMatchObject({ state: "unchanged", branch: null });
  expect([filesOf(repo.root), gitFolderOf(repo.root), repo.left()]).toEqual([...before, []]);
});

const INCLUDING = {
  ".gitignore": ".env*\nAGENTS.md\nconfig/\n",
  ".worktreeinclude": ".env.test\nconfig/*\n!config/key\n",
  ".env": "secret",
  ".env.test": "test\n",
  "AGENTS.md": "rules",
  "config/app": "app",
  "config/key": "key",
};

it("has context files and included files, never commits them, and names what it lacks", async () => {
  const repo = repository(INCLUDING);
  const open = await repo.open();
  expect(open.notes).toContain('not in your worktree: ".env".');
  expect(Object.keys(filesOf(open.path)).sort().join(" ")).toBe(
    ".env.test .gitignore .worktreeinclude AGENTS.md config/app file.txt",
  );
  open.sh("rm .gitignore; git add -A; git commit -qm All");
  expect(await repo.save(open)).toMatchObject({ work: { state: "saved" }, changes: [{ path: ".gitignore" }] });
});

it("only an edit with a file tool changes the user's own copy of an included file", async () => {
  const repo = repository(INCLUDING);
  const { work, said } = await repo.child("echo more >> .env.test; echo run > config/app; rm AGENTS.md", {
    written: [".env.test"],
  });
  await repo.apply(work);
  expect(repo.sh("cat .env.test config/app AGENTS.md")).toBe("test\nmore\napprules");
  expect([work.branch, said]).toEqual([null, expect.stringContaining('not applied: "config/app"')]);
});

it("has the user's submodules as they are, and a child's edits there are applied", async () => {
  const repo = repository({}, `${SUBMODULE}; echo draft >> lib/lib.txt`);
  const before = gitFolderOf(repo.root);
  const open = await repo.open();
  expect(open.sh("git status --porcelain; cat lib/lib.txt")).toBe("lib\ndraft");
  expect(() => open.sh("git -C lib push origin HEAD:refs/heads/leak")).toThrow("pushing is off");
  open.sh("echo child >> lib/lib.txt; echo new > lib/new; git -C lib commit -qam Mine");
  await repo.apply((await repo.save(open)).work);
  expect([repo.sh("cat lib/lib.txt lib/new"), gitFolderOf(repo.root)]).toEqual(["lib\ndraft\nchild\nnew", before]);
});

it.each(["", "--sparse-index"])("works in a sparse checkout %s", async (flag) => {
  const repo = repository({ "in/a": "a\n", "out/b": "b\n", "out/c": "c\n" }, `git sparse-checkout set ${flag} in`);
  const open = await repo.open();
  expect([open.sh("git status --porcelain; git log --format=%s"), existsSync(`${open.path}/out`)]).toEqual([
    "First",
    false,
  ]);
  open.sh("echo 1 >> in/a; mkdir -p out; echo 2 > out/b; echo 3 > out/new");
  const { work, changes } = await repo.save(open);
  expect(pathsIn(changes)).toEqual(["in/a", "out/b", "out/new"]);
  await repo.apply(work);
  expect(repo.sh("cat in/a out/*")).toBe("a\n1\n2\n3");
});

it("works from a linked worktree, with its own configuration and a conditional include", async () => {
  const repo = repository({}, "git worktree add -qb side ../linked; git config extensions.worktreeConfig true");
  write(repo.home, {
    global: `[includeIf "gitdir:${repo.root}/"]\npath = work`,
    work: '[user]\nemail = "a \\"b\\"@work"',
  });
  vi.stubEnv("GIT_CONFIG_GLOBAL", `${repo.home}/global`);
  sh(`${repo.home}/linked`, "git config --worktree my.Own.key here; echo draft > file.txt");
  const open = await repo.open({ cwd: "../linked" });
  expect(open.sh("command git config user.email; git config my.Own.key; cat file.txt")).toBe('a "b"@work\nhere\ndraft');
  open.sh("echo a > a");
  await repo.apply((await repo.save(open)).work);
  expect([read(repo.home, "linked/a"), existsSync(`${repo.root}/a`)]).toEqual(["a\n", false]);
});

it("copies no checkout that lies inside a bare repository", async () => {
  const repo = repository(
    {},
    "git clone -q --bare . ../bare; cd ../bare; git worktree add -q one; git worktree add -q more/two",
  );
  const open = await repo.open({ cwd: "../bare/one" });
  expect(open.sh("find . -name file.txt; git status --porcelain")).toBe("./file.txt");
});

it("runs the set-up command, whose changes are not the child's", async () => {
  const repo = repository();
  const activities = [];
  const onActivity = (activity) => Effect.sync(() => void activities.push(activity));
  const options = { command: "echo $MARK > generated; echo lock >> file.txt", env: { MARK: "mark" }, onActivity };
  const { work, changes } = await repo.child('test -z "$(git status -s)"; sed s/$/ed/ generated > made', options);
  expect([pathsIn(changes), repo.sh(`git diff --name-only main ${work.branch.name}`)]).toEqual([["made"], "made"]);
  expect([repo.sh(`git show ${work.branch.name}:made`), activities.at(-1)]).toEqual([
    "marked",
    `running ${options.command}`,
  ]);
});

it("runs the set-up command from Pi itself, so that a server that it starts has somewhere to write", async () => {
  const open = await repository().open({ command: "echo $PPID > parent" });
  expect(Number(read(open.path, "parent"))).toBe(process.pid);
});

it("reports the end of a failing set-up command's output, and leaves nothing", async () => {
  const repo = repository();
  const work = await repo.plan();
  const command = "touch junk; seq 9000; echo 'no such' package; exit 3";
  await expect(repo.setUp(work, { command })).rejects.toThrow(/worktreeSetup.*failed:.{1,2001}no such package$/s);
  expect([(await repo.save(work)).work.state, repo.left()]).toEqual(["unchanged", []]);
});

it.each(["write-tree", "add --all"])("leaves nothing when git %s meets a full disk", async (command) => {
  const repo = repository({}, "echo draft > file.txt");
  wrapGit(repo, command, "echo No space left on device >&2; exit 128");
  const planned = repo.plan();
  await expect(planned.then(repo.setUp)).rejects.toThrow("No space left");
  await planned.then(repo.save, () => {});
  expect(repo.left()).toEqual([]);
});

/** Runs `script` ahead of each git command that has these words. */
function wrapGit(repo, words, script) {
  write(repo.home, {
    "bin/git": `#!/bin/sh\ncase "$*" in *"${words}"*) ${script};; esac; PATH='${process.env.PATH}' exec git "$@"`,
  });
  repo.sh("chmod +x ../bin/git");
  vi.stubEnv("PATH", `${repo.home}/bin:${process.env.PATH}`);
}

it.each(["snapshot", "filter", "command"])(
  "can be interrupted in a %s that hangs, and leaves nothing",
  async (stage) => {
    const repo = repository({}, "echo draft > file.txt");
    const hang = `trap '' TERM; echo $$ > ${repo.home}/new; mv ${repo.home}/new ${repo.home}/pid; exec sleep 300`;
    const controller = new AbortController();
    const options = { command: hang, signal: controller.signal };
    if (stage === "filter")
      write(repo.root, {
        ".git/info/attributes": "* filter=slow",
        ".git/config": `[filter "slow"]\nclean = "${hang}"`,
      });
    if (stage === "snapshot") wrapGit(repo, "write-tree", hang);
    const planned = stage === "snapshot" ? undefined : await repo.plan();
    const running = planned ? repo.setUp(planned, options) : repo.plan(options);
    await until(() => existsSync(`${repo.home}/pid`));
    controller.abort();
    await expect(running).rejects.toThrow();
    await expect.poll(() => repo.sh(`ps -o stat= -p ${read(repo.home, "pid").trim()} | grep -v Z || true`)).toBe("");
    if (planned) await repo.save(planned);
    expect(repo.left()).toEqual([]);
  },
);
