// The three-way merge of a change into the files of a folder, as they are on disk. It only decides, and writes nothing.

import { readdirSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Change } from "../../services/schemas/work.ts";
import { chooseUntracked, listCheckout, readFiles, statsOf, USER_LIMITS } from "./files.ts";
import { Git, onDisk, parentsOf, type RawName } from "./git.ts";
import type { Workbench } from "./store.ts";
import { inBatches, statOf } from "./system.ts";
import { byName, differences, type Entry, isAbsent, loadContents, renames, treeOfOnly, withNewIndex } from "./trees.ts";
import { isSame, type MergeOptions, mergeVersions, OPEN_CONFLICT, readVersion, type Version } from "./versions.ts";

export interface Write {
  readonly name: RawName;
  readonly from: Version | undefined;
  readonly to: Version | undefined;
  /** The file whose permissions it gets, which for a moved one is not its own. */
  readonly source: RawName;
}

/** Where the user has moved the files that the change edits and that are gone from the disk. */
const findMoved = Effect.fnUntraced(function* (
  bench: Workbench,
  root: string,
  gone: ReadonlyArray<Entry>,
  since: string | undefined,
) {
  if (gone.length === 0 || !since) return new Map<RawName, RawName>();
  const known = new Set(yield* bench.git.records(["ls-tree", "-r", "--name-only", since]));
  const { tracked, untracked } = yield* listCheckout(root);
  const { taken } = yield* chooseUntracked(
    root,
    [...tracked, ...untracked].filter((name) => !known.has(name)),
    [...known],
    USER_LIMITS,
  );
  const { tree } = yield* readFiles(withNewIndex(bench).at(root), taken);
  return yield* renames(bench.git, yield* treeOfOnly(bench, gone), tree);
});

/** A new file cannot go below a file or a link that stays, nor where a folder with files in it stays. */
function isBlocked(folder: string, name: RawName, deleted: ReadonlySet<RawName>): boolean {
  const staysIn = (at: RawName): boolean =>
    statOf(onDisk(folder, at))?.isDirectory()
      ? readdirSync(onDisk(folder, at), "latin1").some((inner) => staysIn(`${at}/${inner}`))
      : !deleted.has(at);
  const first =
    [...parentsOf(name), name].find((at) => at === name || !statOf(onDisk(folder, at))?.isDirectory()) ?? name;
  return statOf(onDisk(folder, first)) !== undefined && staysIn(first);
}

/** `since` is a tree of all the files that `folder` once had. With it, the change follows a file that was moved there. */
export const mergeChange = Effect.fnUntraced(function* (
  bench: Workbench,
  change: Change,
  folder: string,
  options: MergeOptions,
  since?: string,
) {
  const changes = yield* differences(bench.git, change.before, change.after);
  const contentOf = yield* loadContents(
    bench.git,
    changes.flatMap((entry) => [entry, entry.before]),
  );
  const versionOf = (entry: Entry): Version | undefined =>
    isAbsent(entry) ? undefined : { mode: entry.mode, bytes: contentOf(entry) };
  const present = yield* statsOf(
    folder,
    changes.map(({ name }) => name),
  );
  const gone = changes.filter((entry) => !isAbsent(entry) && !isAbsent(entry.before) && !present.has(entry.name));
  const movedThere = yield* findMoved(
    bench,
    folder,
    gone.map(({ before }) => before),
    since,
  );
  for (const [name, stats] of yield* statsOf(folder, movedThere.values())) present.set(name, stats);
  const disk = new Map(
    yield* inBatches([...present], ([name, stats]) => [name, readVersion(onDisk(folder, name), stats)] as const),
  );
  const entries = byName(changes);
  // Where letter case does not count, the new name of `Readme` is on the disk already.
  const deletedFiles = new Map(
    changes.filter(isAbsent).map(({ name }) => [name.toLowerCase(), present.get(name)?.ino]),
  );
  for (const { name, before } of changes)
    if (isAbsent(before) && deletedFiles.get(name.toLowerCase()) === present.get(name)?.ino) disk.delete(name);
  // A file that the change moves takes the edits on the disk with it, and conflicts if it is gone from there.
  const renamed = changes.some(isAbsent) ? yield* renames(bench.git, change.before, change.after) : [];
  const moves = [...renamed].filter(([, to]) => !disk.has(to));
  const [movedTo, movedFrom] = [new Map(moves), new Map(moves.map(([from, to]) => [to, from]))];
  const isUntouched = changes.every(({ name, before }) => isSame(disk.get(name), versionOf(before)));
  const drivers = yield* new Git(options.root).attribute("merge", isUntouched ? [] : [...entries.keys()]);

  const writes = new Map<RawName, Write>();
  const conflicts: RawName[] = [];
  const unmarked: RawName[] = [];
  for (const entry of changes.filter(({ name }) => !movedTo.has(name))) {
    const name = movedThere.get(entry.name) ?? entry.name;
    const source = movedFrom.get(name) ?? name;
    const [base, ours, theirs] = [versionOf((entries.get(source) ?? entry).before), disk.get(source), versionOf(entry)];
    const driver = drivers.get(entry.name) ?? "unspecified";
    const merged = yield* mergeVersions(bench.scratch, options, name, driver, [base, ours, theirs]);
    const isUnmarked = !merged.isClean && merged.result === ours;
    const result = isUnmarked && options.changeWins ? theirs : merged.result;
    if (isUnmarked) unmarked.push(source);
    if (!merged.isClean || (theirs?.bytes.includes(OPEN_CONFLICT) && !base?.bytes.includes(OPEN_CONFLICT)))
      conflicts.push(source);
    if (isUnmarked && !options.changeWins) continue;
    if (source !== name && ours) writes.set(source, { name: source, source, from: ours, to: undefined });
    if (!isSame(disk.get(name), result)) writes.set(name, { name, source, from: disk.get(name), to: result });
  }
  const deleted = new Set([...writes.values()].filter(({ to }) => !to).map(({ name }) => name));
  const added = [...writes.values()].filter(({ name, from }) => !from && !present.has(name));
  for (const name of (yield* inBatches(added, ({ name }) => (isBlocked(folder, name, deleted) ? [name] : []))).flat()) {
    for (const unwritten of [name, movedFrom.get(name) ?? name]) writes.delete(unwritten);
    for (const list of [conflicts, unmarked]) list.push(name);
  }
  return { writes: [...writes.values()], conflicts, unmarked, names: [...entries.keys(), ...movedThere.values()] };
});
