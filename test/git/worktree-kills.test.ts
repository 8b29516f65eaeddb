// Pi can be killed before, during or after any git command. Each state that this can leave on the disk is copied as it
// arises, and is then put back for a new Pi to save and continue.
import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import { expect, it, vi } from "vitest";
import { range } from "../support/random.ts";
import { holdsText, pathsIn, repository, sh } from "../support/repository.ts";

const commands = vi.hoisted(() => ({ around: undefined }));
vi.mock("../../src/layers/worktrees/launcher.ts", async (original) => {
  const { launch } = await original();
  const runNow = ({ program, args, options, input }) => spawnSync(program, args, { ...options, input });
  return {
    launch(request, listener) {
      if (!commands.around) return launch(request, listener);
      const { status, stdout, stderr } = commands.around(request, () => runNow(request));
      listener({ type: "done", code: status, signal: null, output: stdout, tail: String(stderr) });
    },
  };
});

/** With ALL_KILLS=1 every state is tried, which takes minutes. */
const EVERY = process.env.ALL_KILLS ? 1 : 9;
const FILES = `find project worktrees -type f ! -path '*.scratch/*' ! -path '*.removed/*' -printf '%p %i %s %T@\\n'`;

/** Runs `action`, and gives a copy of each state with the record that the session had by then. */
async function statesDuring(repo, record, action) {
  const states = new Map();
  const list = () => execFileSync("sh", ["-c", FILES], { cwd: repo.home, encoding: "utf8" }).split("\n");
  const note = (files, at) => {
    const key = createHash("sha256")
      .update(JSON.stringify([files, record]))
      .digest("hex");
    if (!states.has(key)) sh(repo.home, `mkdir ${key}; cp -a project worktrees ${key}`);
    return states.getOrInsert(key, { copy: key, record, at, locks: [] });
  };
  commands.around = ({ args }, run) => {
    const [before, name] = [list(), args.filter((arg) => !/^-c$|^(core|hook|submodule)\./.test(arg)).join(" ")];
    const state = note(before, `before ${name}`);
    const result = run();
    const after = list();
    const locks = after
      .filter((file) => !before.includes(file) && /\/(index|HEAD|config|packed-refs|refs\/\S+) /.test(file))
      .map((file) => `${file.split(" ")[0]}.lock`)
      .filter((lock) => !lock.includes("/logs/"));
    if (locks.length > 0) states.set(locks.join() + state.copy, { ...state, at: `during ${name}`, locks });
    note(after, `after ${name}`);
    return result;
  };
  const onMoved = (moved) =>
    Effect.sync(() => {
      record = moved;
    });
  await Effect.runPromise(
    action({ env: {}, onActivity: () => Effect.void, onMoved, label: "Task", written: [] }),
  ).finally(() => {
    commands.around = undefined;
  });
  return [...states.values()];
}

const WORK = "echo a > a; git add a; git commit -qm Mine; sed -i 's/1/one/; s/DRAFT/& kept/' list";
const USER = "echo up > up; git add up; git commit -qm Up; sed -i s/4/DRAFT-four/ list";

async function saved(repo, script = WORK) {
  const { work } = await repo.child(script);
  repo.sh(USER);
  return repo.plan({ earlier: work });
}

async function worked(repo, planned, script) {
  const { sh: inFolder, notes: _, ...open } = await repo.setUp(await planned);
  inFolder(script);
  return open;
}

const [DRAFT, EDITED] = ["1 2 3 4 5 6 7 DRAFT", "one 2 3 DRAFT-four 5 6 7 DRAFT kept"];
it.each([
  ["a first set-up", "setUp", (repo) => repo.plan(), [], DRAFT],
  ["a continuation's set-up", "setUp", saved, ["a", "list"], EDITED],
  [
    "a set-up that makes the repository anew",
    "setUp",
    (repo) => saved(repo, `${WORK}; rm -r .git`),
    ["a", "list"],
    EDITED,
  ],
  ["a first save", "save", (repo) => worked(repo, repo.plan(), WORK), ["a", "list"], "one 2 3 4 5 6 7 DRAFT kept"],
  ["a later save", "save", (repo) => worked(repo, saved(repo), "echo more >> a"), ["a", "list"], EDITED],
  [
    "the save of a child that took its work back",
    "save",
    (repo) => worked(repo, saved(repo), "git reset -q --hard snapshot"),
    [],
    DRAFT.replace("4", "DRAFT-four"),
  ],
])(
  "a kill during %s costs no work, leaks no draft and leaves no branch behind",
  { timeout: 900_000 / EVERY },
  async (_, step, prepare, changed, list) => {
    const repo = repository({}, "seq 7 > list; git add list; git commit -qm List; echo DRAFT >> list");
    const work = await prepare(repo);
    const states = await statesDuring(repo, work, (options) => repo.service[step](work, options));
    for (const index of range(states.length).filter((index) => (states.length - 1 - index) % EVERY === 0)) {
      const { copy, record, at, locks } = states[index];
      const locking = locks.map((lock) => `mkdir -p $(dirname ${lock}); touch ${lock}`);
      sh(repo.home, [`rm -rf project worktrees; cp -a ${copy}/* .`, ...locking].join("\n"));
      const restored = await repo.restart().save(record);
      const next = await repo.child("git status; echo b > b; git add b; git commit -qm Next", {
        earlier: restored.work,
      });
      expect([restored.work.reason, pathsIn(next.changes)], at).toEqual([undefined, [...changed, "b"].sort()]);
      expect([holdsText(repo.root, "DRAFT"), repo.refs().filter((ref) => ref !== "main")], at).toEqual([
        false,
        [next.work.branch?.name],
      ]);
      await repo.apply(next.work);
      expect(repo.sh("echo $(cat list)"), at).toBe(list);
    }
  },
);
