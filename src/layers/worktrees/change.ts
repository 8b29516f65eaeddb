// A child's work is the difference between the bytes that its folder began with and those that it has now.

import { join, posix } from "node:path";
import * as Effect from "effect/Effect";
import { attempt } from "../../services/schemas/errors.ts";
import type { Change, Folder, Paths, Remarks } from "../../services/schemas/work.ts";
import { fileList } from "../../services/wording/work.ts";
import { keepDrafts } from "./drafts.ts";
import { CHILD_LIMITS, cacheFinder, chooseUntracked, listIndex, readFiles, statsOf } from "./files.ts";
import { type Git, parentsOf, type RawName, rawName, readable } from "./git.ts";
import { IGNORED, outermost } from "./ignored.ts";
import { hasRepository, privateGit, SNAPSHOT_REF } from "./repository.ts";
import { nestedIn, pin, storeGit, storeOf, type Workbench } from "./store.ts";
import { fault, remove, type Step, statOf } from "./system.ts";
import { type Difference, differences, type Entry, isAbsent, treeOfOnly } from "./trees.ts";

/** Beyond this many new files, their folder stands for them. */
const MOST_FILES_NAMED = 20;
/** The names are stored in the session. */
export const MOST_NAMES = 200;
const TOOL_CACHES = /(^|\/)\.(cache|gradle|next|nox|nuxt|turbo|tox|coverage|eslintcache)(\/|$)|\.tsbuildinfo$/;

export const NO_REMARKS: Remarks = { draftsKept: [], notOnBranch: [], onlyInFolder: [], otherBranches: [] };
export const named = (names: Iterable<RawName>): string[] => [...new Set(names)].slice(0, MOST_NAMES).map(readable);

const newIgnoredFiles = Effect.fnUntraced(function* (files: Git, readyAt: number) {
  const cacheOf = cacheFinder(files.cwd);
  const isWanted = (name: RawName): boolean => !cacheOf(name) && !TOOL_CACHES.test(name);
  const expand = (entry: RawName): Step<RawName[]> =>
    entry.endsWith("/")
      ? files.records(["ls-files", "--others", "--", `:(literal)${readable(entry)}`])
      : Effect.succeed([entry]);
  const entries = outermost(yield* files.records(["ls-files", "--others", "--exclude-standard", ...IGNORED])).filter(
    isWanted,
  );
  const found = yield* statsOf(files.cwd, (yield* Effect.forEach(entries, expand)).flat().filter(isWanted));
  const fresh = [...found].filter(([, { ctimeMs }]) => ctimeMs > readyAt).map(([name]) => name);
  const folders = new Set(entries);
  const folderOf = (name: RawName): RawName =>
    `${parentsOf(name).find((folder) => folders.has(`${folder}/`)) ?? posix.dirname(name)}/`;
  return [...Map.groupBy(fresh, folderOf)].flatMap(([folder, names]) =>
    names.length > MOST_FILES_NAMED ? [folder] : names,
  );
});

/**
 * The folder's index in the store knows which files are unchanged, so only the others are read. `written` count even if
 * git ignores them or they are in a cache. So do `staged`, unless that cache is a tool's, which `git add -A` may sweep up.
 */
export const readFolder = Effect.fnUntraced(function* (
  work: Paths,
  base: string,
  written: ReadonlyArray<RawName>,
  staged: ReadonlyArray<RawName> = [],
) {
  const files = storeGit(storeOf(work)).at(work.path);
  yield* remove(join(storeOf(work), "index.lock"));
  yield* files.run(["read-tree", "--reset", base]);
  const [known, others] = yield* Effect.all(
    [files.records(["ls-files"]), files.records(["ls-files", "--others", "--exclude-standard"])],
    { concurrency: 2 },
  );
  const [isKnown, cacheOf] = [new Set(known), cacheFinder(work.path)];
  const isModules = (name: RawName | undefined): boolean => !!name?.endsWith("node_modules");
  const fresh = new Set([...others, ...staged, ...written]).difference(isKnown);
  const meant = new Set([...written, ...staged.filter((name) => fresh.has(name) && isModules(cacheOf(name)))]);
  // An edit to a dependency has no earlier version to be merged from.
  const patched = new Set((yield* statsOf(work.root, [...meant.difference(isKnown)].filter(cacheOf))).keys());
  const { taken, leftOut, caches } = yield* chooseUntracked(
    work.path,
    [...fresh.difference(patched)],
    known,
    CHILD_LIMITS,
    (name) => (meant.has(name) ? undefined : cacheOf(name)),
  );
  const { tree, changing } = yield* readFiles(files, [...known, ...taken]);
  if (changing.length > 0) return yield* fault(`something is still writing to ${fileList(changing.map(readable))}`);
  return { files, tree, leftOut: [...leftOut, ...patched, ...caches.filter(isModules)] };
});

/** A file was reset if the child has left the snapshot behind, or its index has the file as the user's `HEAD` does. */
const resetFinder = Effect.fnUntraced(function* (child: Git, index: Effect.Success<ReturnType<typeof listIndex>>) {
  const lacksSnapshot = yield* Effect.cached(
    Effect.isFailure(child.run(["merge-base", "--is-ancestor", SNAPSHOT_REF, "HEAD"])),
  );
  const [names, staged] = [
    new Set(index.names),
    new Set(index.entries.map((entry) => entry.slice(entry.indexOf(" ") + 1))),
  ];
  return Effect.fnUntraced(function* (committed: Entry, draft: Entry) {
    const { name, object } = committed;
    const isInSnapshot = Effect.isSuccess(child.run(["cat-file", "-e", `${SNAPSHOT_REF}:${readable(name)}`]));
    // A sparse checkout leaves a file off the disk, and the user has not deleted it.
    if (isAbsent(draft) && (yield* isInSnapshot)) return false;
    if (staged.has(`${object} 0\t${name}`) || (yield* lacksSnapshot)) return true;
    // An ignored file, or one in a submodule, never was in the index.
    return isAbsent(committed) && !names.has(name) && (yield* isInSnapshot);
  });
});

export const readChange = Effect.fnUntraced(function* (
  bench: Workbench,
  work: Paths,
  folder: Folder,
  written: ReadonlyArray<RawName>,
) {
  const { git } = bench;
  const child = hasRepository(work.path) ? privateGit(work.path) : undefined;
  const index = child && (yield* listIndex(child));
  const { files, tree, leftOut } = yield* readFolder(work, folder.base, written, index?.names);
  const wasReset = child && index ? yield* resetFinder(child, index) : () => Effect.succeed(false);
  const all = yield* differences(git, folder.base, tree);
  // `git clean` removes a copy of `.env`, and a test run may change one. Neither is meant for the user's own.
  const copies = new Set(
    (yield* differences(git, folder.snapshot, folder.base))
      .filter(({ before }) => isAbsent(before))
      .map(({ name }) => name),
  );
  const isMeant = (change: Difference): boolean =>
    !copies.has(change.name) || (!isAbsent(change) && written.includes(change.name));
  const { draftsKept, ...kept } = yield* keepDrafts(bench, work.root, folder, tree, all.filter(isMeant), wasReset);
  const unmeant = all.filter((change) => !isMeant(change));
  const edited = unmeant.filter((change) => !isAbsent(change)).map(({ name }) => name);
  const nested = (yield* attempt(() => nestedIn(work.path))).filter(statOf).map(rawName);
  const onlyInFolder = named([...nested, ...leftOut, ...edited, ...(yield* newIgnoredFiles(files, folder.readyAt))]);
  return { ...kept, tree, unmeant, remarks: { ...NO_REMARKS, draftsKept: named(draftsKept), onlyInFolder } };
});

export const storeChange = Effect.fnUntraced(function* (bench: Workbench, changes: ReadonlyArray<Difference>) {
  const before = yield* treeOfOnly(
    bench,
    changes.map((change) => change.before),
  );
  const after = yield* treeOfOnly(bench, changes);
  yield* pin(bench.git, [before, after]);
  return { before, after } satisfies Change;
});
