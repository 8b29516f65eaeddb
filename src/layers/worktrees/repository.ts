// A child's private repository. It borrows the user's objects and has a copy of the rest, so that git behaves for the
// child as it does for the user, and nothing that the child does with it reaches theirs.

import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { appendFile, cp, glob, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { attempt } from "../../services/schemas/errors.ts";
import type { Variables } from "../../services/support/worktrees.ts";
import { NO_PUSH } from "../../services/wording/work.ts";
import { movedPath, type Pair } from "./copy.ts";
import { listIndex } from "./files.ts";
import { Git, onDisk, parentsOf, readable } from "./git.ts";
import { initBorrowing, pinBorrowed } from "./store.ts";
import { inBatches, isReadable, remove, type Step, statOf } from "./system.ts";

/** What is large, is the state of an operation, or is made afresh. Any other folder may hold a filter's keys. */
const NOT_COPIED = /^(objects|refs|reftable|logs|worktrees|modules|lfs|annex|svn|rr-cache|rebase-\w+|sequencer)$/;
const COPIED_FILES = /^(shallow|index|sharedindex\..*)$/;
/** These describe the user's own git folder, or would write into it. */
const NOT_INHERITED =
  /^(include(if)?\.|extensions\.(worktreeconfig|refstorage|objectformat|relativeworktrees)$|lfs\.storage$|core\.(worktree|bare|repositoryformatversion|fsmonitor)$)/;

/** Names the user's files in a child's repository, so that `git diff snapshot` shows the work. */
export const SNAPSHOT_REF = "refs/snapshot";

export const privateGit = (folder: string): Git =>
  new Git(folder, { GIT_DIR: join(folder, ".git"), GIT_WORK_TREE: folder });
export const withObjectsOf = (folder: string): Variables => ({
  GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(folder, ".git/objects")),
});
/** It is there until a new repository is on its first branch, so that half of one counts as none. */
const UNFINISHED = ".git/unfinished";
/** A link in the place of the git folder would lead our writes elsewhere. */
export const hasRepository = (folder: string): boolean =>
  !!statOf(join(folder, ".git"))?.isDirectory() &&
  !!statOf(join(folder, ".git/HEAD")) &&
  !statOf(join(folder, UNFINISHED));

/** A child starts on a branch, so that its commits can be found after it has checked out another. */
export const newFirstBranch = (): string => `worktree-${randomUUID().slice(0, 8)}`;
export const isFirstBranch = (ref: string): boolean => /^refs\/heads\/worktree-[\da-f]{8}$/.test(ref);

/** The commit of each ref. */
type Refs = ReadonlyMap<string, string>;
const refsIn = (text: string): Refs =>
  new Map([...text.matchAll(/^(\w+) (.+)$/gm)].map(([, commit = "", name = ""]) => [name, commit]));
const textOf = (refs: Refs): string => [...refs].map(([name, commit]) => `${commit} ${name}\n`).join("");
export const listRefs = (git: Git, ...filter: string[]): Step<Refs> =>
  Effect.map(git.text(["for-each-ref", "--format=%(objectname) %(refname)", ...filter]), refsIn);

export const usersRefsFile = (folder: string): string => join(folder, ".git/refs-of-the-user");
/** The refs that a child's repository was given. */
export const givenRefs = (folder: string): Step<Refs> =>
  attempt(() => readFile(usersRefsFile(folder), "utf8").then(refsIn, () => new Map()));
const refsToGive = (user: Git): Step<Refs> =>
  Effect.map(
    listRefs(user),
    (refs) => new Map([...refs].filter(([name]) => !/^refs\/(stash$|subagent\/|snapshot$|bisect\/)/.test(name))),
  );

/** Brings the refs that the child has not touched up to the user's. */
export const refreshRefs = Effect.fnUntraced(function* (root: string, folder: string) {
  const child = privateGit(folder);
  const [given, has] = [yield* givenRefs(folder), yield* listRefs(child)];
  const current = yield* child.text(["symbolic-ref", "--quiet", "HEAD"], "", 1);
  const folders = new Set([...has.keys()].flatMap(parentsOf));
  const hasRoom = (name: string): boolean => !folders.has(name) && !parentsOf(name).some((parent) => has.has(parent));
  const moved = [...(yield* refsToGive(new Git(root)))].filter(
    ([name, commit]) =>
      name !== current && commit !== has.get(name) && has.get(name) === given.get(name) && hasRoom(name),
  );
  const updates = moved.map(([name, commit]) => `update ${name} ${commit}\n`);
  if (moved.length === 0) return;
  yield* child.run(["update-ref", "--no-deref", "--stdin"], Buffer.from(updates.join("")));
  yield* attempt(() => writeFile(usersRefsFile(folder), textOf(new Map([...given, ...moved]))));
});

/** Only for a folder in which nobody is at work, where a lock is what a killed git left. */
export const removeLocks = (folder: string): Step<void> =>
  attempt(async () => {
    for await (const name of glob(".git/{,refs/**/}*.lock", { cwd: folder })) await rm(join(folder, name));
  });

export const putOnBranch = Effect.fnUntraced(function* (child: Git, branch: string, snapshot: string, tip: string) {
  const updates = `update ${SNAPSHOT_REF} ${snapshot}\nupdate refs/heads/${branch} ${tip}\n`;
  yield* child.run(["update-ref", "--stdin"], Buffer.from(updates));
  yield* child.run(["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
  yield* remove(join(child.cwd, UNFINISHED));
});

const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

function configText(key: string, value: string | undefined): string {
  const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/s.exec(key) ?? [];
  return `[${section}${subsection === undefined ? "" : ` ${quoted(subsection)}`}]\n\t${name}${value === undefined ? "" : ` = ${quoted(value)}`}\n`;
}

/** The settings that hold in the user's repository and not yet in the child's, with `includeIf` already followed. */
const inheritConfig = Effect.fnUntraced(function* (user: Git, child: Git, moved: ReadonlyArray<Pair>) {
  const [theirs, ours] = yield* Effect.all([user.records(["config", "--list"]), child.records(["config", "--list"])], {
    concurrency: 2,
  });
  // A line that both have is skipped once, since a later one that repeats it may override something in between.
  const known = [...ours];
  const settings = theirs
    .filter((setting) => !known.includes(setting) || !known.splice(known.indexOf(setting), 1))
    .map((setting) => /^([^\n]*)(?:\n(.*))?$/s.exec(readable(setting)) ?? [])
    .filter(([, key = ""]) => !NOT_INHERITED.test(key))
    .map(([, key = "", value]) => {
      if (value?.startsWith("../") && /^remote\..*url$/.test(key)) return configText(key, resolve(user.cwd, value));
      return configText(key, (value && isAbsolute(value) && movedPath(value, moved)) || value);
    });
  yield* attempt(() => appendFile(join(child.cwd, ".git/config"), settings.join("")));
});

export const makeRepository = Effect.fnUntraced(function* (from: string, folder: string) {
  const [user, child, gitFolder] = [new Git(from), privateGit(folder), join(folder, ".git")];
  yield* remove(gitFolder);
  yield* attempt(() => mkdir(gitFolder).then(() => writeFile(join(folder, UNFINISHED), "")));
  const sources = yield* initBorrowing(user, gitFolder, { GIT_WORK_TREE: folder });
  // A bare repository may have its checkouts inside it.
  const isUsable = (path: string): boolean =>
    existsSync(path) && isReadable(path, statSync(path)) && !existsSync(join(path, ".git"));
  yield* attempt(async () => {
    for (const source of sources)
      for (const name of await readdir(source)) {
        const path = join(source, name);
        if (isUsable(path) && (statSync(path).isDirectory() ? !NOT_COPIED.test(name) : COPIED_FILES.test(name)))
          await cp(path, join(gitFolder, name), { recursive: true, dereference: true, filter: isUsable });
      }
  });
  const refs = textOf(yield* refsToGive(user));
  for (const file of [join(gitFolder, "packed-refs"), usersRefsFile(folder)])
    yield* attempt(() => writeFile(file, refs));
  yield* inheritConfig(user, child, [
    ...sources.toReversed().map((source) => ({ from: source, to: gitFolder })),
    { from, to: folder },
  ]);
  return child;
});

/**
 * `git push` and `git send-pack` stop at a value of theirs that they cannot read, before they look at a URL or an
 * option, and the first prints it. A hook or a rewritten URL would give way to `--no-verify`, `pushurl` or `pushInsteadOf`.
 */
const forbidPushing = (child: Git): Step<void> =>
  attempt(() =>
    appendFile(
      join(child.cwd, ".git/config"),
      configText("push.recurseSubmodules", NO_PUSH) + configText("push.gpgSign", NO_PUSH),
    ),
  );

export const isPushingForbidden = (folder: string): Step<boolean> =>
  attempt(async () => (await readFile(join(folder, ".git/config"), "utf8")).includes(NO_PUSH));

/** Commits the files in `files` on top of `head`. It leaves them in the index, and gives the commit. */
export const commitSnapshot = Effect.fnUntraced(function* (child: Git, head: string, files = child.cwd) {
  // The copy of the user's index knows which files a sparse checkout leaves off the disk.
  yield* child.run(["read-tree", "--reset", head]);
  yield* child.at(files).run(["-c", "core.sparseCheckout=false", "add", "--all"]);
  const snapshot = yield* child.commitIndex(head, "Snapshot of the user's uncommitted work");
  if (snapshot !== head)
    yield* Effect.andThen(forbidPushing(child), pinBorrowed(join(child.cwd, ".git"), snapshot, head));
  return snapshot;
});

/** Gives a folder of the user's files its repository, and each of its submodules one too. */
export const startRepository = (from: string, folder: string, head: string): Step<void> =>
  Effect.gen(function* () {
    const child = yield* makeRepository(from, folder);
    const { submodules, checkedOut } = yield* listIndex(new Git(from));
    yield* inBatches(submodules, (name) => mkdirSync(onDisk(folder, name), { recursive: true }));
    for (const name of checkedOut.map(readable))
      yield* startRepository(join(from, name), join(folder, name), yield* new Git(join(from, name)).find("HEAD"));
    const snapshot = yield* commitSnapshot(child, head);
    yield* putOnBranch(child, newFirstBranch(), snapshot, snapshot);
  });

/** Makes git overlook what was copied in, whatever the child does to `.gitignore`. */
export const exclude = (gitFolder: string, names: ReadonlyArray<string>): Step<void> =>
  attempt(() =>
    appendFile(
      join(gitFolder, "info/exclude"),
      names.map((name) => `\n/${name.replace(/[\\*?[ ]/g, "\\$&")}\n`).join(""),
    ),
  );

/** Has the store ignore what the child's repository does, so that it needs nothing of that repository later. */
export const inheritIgnoreRules = Effect.fnUntraced(function* (folder: string, store: string) {
  const own = yield* privateGit(folder).text(["config", "--path", "core.excludesFile"], "", 1);
  const files = [...(own ? [resolve(folder, own)] : []), join(folder, ".git/info/exclude")].filter((file) =>
    existsSync(file),
  );
  yield* attempt(() =>
    writeFile(join(store, "info/exclude"), files.map((file) => readFileSync(file, "latin1")).join("\n"), "latin1"),
  );
});
