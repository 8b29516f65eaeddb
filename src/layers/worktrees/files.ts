// Reads the files of a folder, the user's or a child's, into a store.

import { existsSync, readlinkSync, type Stats } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join, posix, relative, sep, win32 } from "node:path";
import * as Effect from "effect/Effect";
import { attempt } from "../../services/schemas/errors.ts";
import type { Origin } from "../../services/schemas/work.ts";
import { Git, onDisk, parentsOf, type RawName, rawName, readable, recordsIn } from "./git.ts";
import { makeStore, pinBorrowed } from "./store.ts";
import { fault, inBatches, isReadable, remove, type Step, statOf } from "./system.ts";
import { MODES } from "./trees.ts";

const MEGABYTE = 2 ** 20;
export const USER_LIMITS = { fileBytes: 10 * MEGABYTE, files: 20_000, bytes: 500 * MEGABYTE };
/** A child's new file is its work, so it takes more before that is left out. */
export const CHILD_LIMITS = { ...USER_LIMITS, fileBytes: 100 * MEGABYTE };

const CACHES = /^(node_modules|__pycache__|\.(pytest|mypy|ruff)_cache|.*\.egg-info)$/;
const CACHE_MARKS = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];

/** Gives the folder of dependencies or of cached files that a name is in, or is. */
export function cacheFinder(root: string): (name: RawName) => RawName | undefined {
  const known = new Map<RawName, boolean>();
  const isCache = (folder: RawName): boolean => {
    if (!known.has(folder))
      known.set(
        folder,
        CACHES.test(posix.basename(folder)) ||
          CACHE_MARKS.some((mark) => existsSync(onDisk(root, `${folder}/${mark}`))),
      );
    return known.get(folder) === true;
  };
  return (name) =>
    [...parentsOf(name), ...(/(\/|node_modules)$/.test(name) ? [name.replace(/\/$/, "")] : [])].find(isCache);
}

/** Those of the names that are files or links. What lies behind a link to a folder is not in the folder. */
export const statsOf = Effect.fnUntraced(function* (root: string, names: Iterable<RawName>) {
  const folders = new Map<RawName, boolean>([[".", true]]);
  const isFolder = (name: RawName): boolean => {
    if (!folders.has(name))
      folders.set(name, isFolder(posix.dirname(name)) && !!statOf(onDisk(root, name))?.isDirectory());
    return folders.get(name) === true;
  };
  const found = new Map<RawName, Stats>();
  yield* inBatches([...names], (name) => {
    const stats = isFolder(posix.dirname(name)) ? statOf(onDisk(root, name)) : undefined;
    if (stats?.isFile() || stats?.isSymbolicLink()) found.set(name, stats);
  });
  return found;
});

/** An absolute link counts too: even one into a worktree is wrong once that has been removed. */
function leadsOut(root: string, name: RawName): boolean {
  const target = readlinkSync(onDisk(root, name), "latin1");
  return win32.isAbsolute(target) || posix.join(posix.dirname(name), target).split("/")[0] === "..";
}

/**
 * Parts untracked names into the files to take and the rest: caches, repositories, links that lead out, and what is
 * unreadable or over the limits. The largest new folders go first, so that a dump of data does not push out a draft.
 */
export const chooseUntracked = Effect.fnUntraced(function* (
  root: string,
  untracked: ReadonlyArray<RawName>,
  tracked: ReadonlyArray<RawName>,
  limits: typeof USER_LIMITS,
  cacheOf: (name: RawName) => RawName | undefined = cacheFinder(root),
) {
  const caches = new Set(untracked.flatMap((name) => cacheOf(name) ?? []));
  const others = untracked.filter((name) => !cacheOf(name));
  const leftOut = others.filter((name) => name.endsWith("/"));
  const folders = new Set(tracked.flatMap(parentsOf));
  const groups = Map.groupBy(others, (name) => parentsOf(name).find((folder) => !folders.has(folder)) ?? name);
  const taken: RawName[] = [];
  let bytes = 0;
  for (const [group, names] of [...groups].sort(([, a], [, b]) => a.length - b.length)) {
    const files = taken.length + names.length <= limits.files ? [...(yield* statsOf(root, names))] : undefined;
    const isFit = ([name, stats]: [RawName, Stats]): boolean =>
      stats.isSymbolicLink()
        ? !leadsOut(root, name)
        : stats.size <= limits.fileBytes && isReadable(onDisk(root, name), stats);
    const { fit = [], unfit = [] } = Object.groupBy(files ?? [], (file) => (isFit(file) ? "fit" : "unfit"));
    const size = fit.reduce((sum, [, stats]) => sum + stats.size, 0);
    if (!files || bytes + size > limits.bytes) leftOut.push(group);
    else {
      bytes += size;
      taken.push(...fit.map(([name]) => name));
      leftOut.push(...unfit.map(([name]) => name));
    }
  }
  return { taken, leftOut, caches: [...caches] };
});

/** The checked-out submodules among a repository's entries, and the other names. */
export const listIndex = Effect.fnUntraced(function* (git: Git) {
  const entries = yield* git.records(["ls-files", "--stage"]);
  const nameOf = (entry: string): RawName => entry.slice(entry.indexOf("\t") + 1);
  const submodules = entries.filter((entry) => entry.startsWith(MODES.submodule)).map(nameOf);
  return {
    entries,
    names: entries.map(nameOf),
    submodules,
    checkedOut: submodules.filter((name) => statOf(onDisk(git.cwd, `${name}/.git`))),
  };
});

/**
 * What git tracks in a checkout and what it would add, or with `flags` what it ignores. The files of submodules count
 * as ordinary files. A folder that is listed as a whole, as an unreadable one is, ends in a slash.
 */
export const listCheckout = (
  root: string,
  flags: ReadonlyArray<string> = [],
  prefix = "",
): Step<{ tracked: RawName[]; untracked: RawName[] }> =>
  Effect.gen(function* () {
    const git = new Git(join(root, readable(prefix)), { LC_ALL: "C" });
    const [index, { output, warnings }] = yield* Effect.all(
      [listIndex(git), git.run(["ls-files", "-z", "--others", "--exclude-standard", ...flags])],
      { concurrency: 2 },
    );
    const closed = [...warnings.matchAll(/could not open directory '(.*\/)'/g)].map(([, name = ""]) => rawName(name));
    const others = [...recordsIn(output), ...closed];
    const inner = yield* Effect.forEach(index.checkedOut, (name) => listCheckout(root, flags, `${prefix}${name}/`));
    return {
      tracked: [...index.names.map((name) => prefix + name), ...inner.flatMap(({ tracked }) => tracked)],
      untracked: [...others.map((name) => prefix + name), ...inner.flatMap(({ untracked }) => untracked)],
    };
  });

const stampOf = (stats: Stats | undefined): string => `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`;

/**
 * Makes the index of `git`, which must have no other names, hold these files. One that changes while it is read gets a
 * second try, and is then left out.
 */
export const readFiles = Effect.fnUntraced(function* (git: Git, names: ReadonlyArray<RawName>) {
  const wanted = new Set(names);
  const changing: RawName[] = [];
  for (let tries = 1; ; tries++) {
    const before = yield* statsOf(git.cwd, wanted);
    yield* git.records(
      ["update-index", "--force-remove", "--stdin"],
      names.filter((name) => !before.has(name)),
    );
    const read = yield* Effect.exit(git.records(["update-index", "--add", "--replace", "--stdin"], [...before.keys()]));
    const after = yield* statsOf(git.cwd, before.keys());
    const moved = [...before].filter(([name, stats]) => stampOf(stats) !== stampOf(after.get(name)));
    if (moved.length === 0) return { tree: yield* Effect.andThen(read, git.text(["write-tree"])), changing };
    if (tries > 1) for (const [name] of moved) if (wanted.delete(name)) changing.push(name);
  }
});

/** Reads the user's files into a new store. */
export const takeSnapshot = Effect.fnUntraced(function* (root: string, store: string) {
  const head = yield* new Git(root).find("HEAD");
  if (!head) return yield* fault("the repository has no commit yet");
  const [git, { tracked, untracked }] = yield* Effect.all([makeStore(root, store), listCheckout(root)], {
    concurrency: 2,
  });
  // A repository of dotfiles may have the worktrees inside it.
  const ours = `${rawName(relative(root, dirname(store)).replaceAll(sep, "/"))}/`;
  const theirs = untracked.filter((name) => !name.startsWith(ours));
  const { taken, leftOut, caches } = yield* chooseUntracked(root, theirs, tracked, USER_LIMITS);
  const { tree, changing } = yield* readFiles(git.at(root), [...tracked, ...taken]);
  yield* remove(join(store, "index"));
  yield* pinBorrowed(store, tree, head);
  yield* attempt(() => writeFile(join(store, "left-out"), [...leftOut, ...changing, ...caches].join("\0"), "latin1"));
  return { head, snapshot: tree } satisfies Origin;
});

/** What the store's latest snapshot lacks of the files that git does not ignore. */
export const leftOutOf = (store: string): Step<RawName[]> =>
  attempt(async () =>
    (await readFile(join(store, "left-out"), { encoding: "latin1", flag: "a+" })).split("\0").filter(Boolean),
  );
