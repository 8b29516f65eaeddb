// Merges the user's files of now into a folder that holds work. Until the record has the new base, those files would
// count as the child's work. So the step is written down first, and whoever reads the folder next finishes it.

import { copyFile } from "node:fs/promises";
import { basename, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Equal from "effect/Equal";
import * as Schema from "effect/Schema";
import { attempt, childError } from "../../services/schemas/errors.ts";
import { type Change, Folder, type OpenWork, type Paths } from "../../services/schemas/work.ts";
import { CAUGHT_UP_NOTE, mergeNotes, UNRELATED_NOTE } from "../../services/wording/work.ts";
import { readChange } from "./change.ts";
import { rawName, readable } from "./git.ts";
import { isUnrelated, readHistory, replayCommits } from "./history.ts";
import { mergeChange } from "./merge.ts";
import {
  commitSnapshot,
  hasRepository,
  isFirstBranch,
  listRefs,
  makeRepository,
  newFirstBranch,
  privateGit,
  putOnBranch,
  refreshRefs,
  removeLocks,
} from "./repository.ts";
import { noteIn, pinBorrowed, storeOf, type Workbench } from "./store.ts";
import { type Step, statOf } from "./system.ts";
import { checkOut, differences, treeOf, withNewIndex } from "./trees.ts";
import { CHILD_LABEL, USER_LABEL } from "./versions.ts";
import { removeLeftovers, writeFiles } from "./write-files.ts";

/** `snapshot` and `tip` are commits in the child's repository. */
const CatchUp = Schema.Struct({
  from: Folder,
  to: Folder,
  snapshot: Schema.String,
  tip: Schema.String,
  branch: Schema.String,
  isDone: Schema.optionalKey(Schema.Boolean),
});
const stepsNote = noteIn("catch-ups", Schema.Array(CatchUp));
const readSteps = (work: Paths): Step<ReadonlyArray<typeof CatchUp.Type>> =>
  Effect.map(stepsNote.read(work), (steps) => steps ?? []);
export const formerFolders = (work: Paths): Step<Folder[]> =>
  Effect.map(readSteps(work), (steps) => steps.map(({ from }) => from));

/** Merges a change into the child's files, and gives what the child must be told. */
export const mergeInto = Effect.fnUntraced(function* (
  bench: Workbench,
  work: Paths,
  change: Change,
  isTheUsers: boolean,
) {
  const labels = isTheUsers ? ([CHILD_LABEL, USER_LABEL] as const) : ([USER_LABEL, CHILD_LABEL] as const);
  // The user's side wins, because the next apply would otherwise overwrite it with no conflict.
  const options = { root: work.root, labels, changeWins: isTheUsers };
  const { writes, conflicts, unmarked, names } = yield* mergeChange(bench, change, work.path, options);
  yield* Effect.mapError(writeFiles(work.path, writes), childError);
  yield* removeLeftovers(work.path, names);
  return mergeNotes(conflicts.filter((name) => !unmarked.includes(name)).map(readable), unmarked.map(readable));
});

/** Gives the folder as it is afterwards, which is `folder` itself if no step from there was begun. */
export const finishCatchUp = Effect.fnUntraced(function* (bench: Workbench, work: Paths, folder: Folder) {
  const steps = yield* readSteps(work);
  const step = steps.at(-1);
  if (!step || !Equal.equals(step.from, folder)) return { folder, notes: [] };
  if (step.isDone) return { folder: step.to, notes: [] };
  const child = privateGit(work.path);
  yield* removeLocks(work.path);
  yield* putOnBranch(child, step.branch, step.snapshot, step.tip);
  yield* child.run(["read-tree", "--reset", step.tip]);
  const notes = yield* mergeInto(bench, work, { before: folder.snapshot, after: step.to.snapshot }, true);
  yield* stepsNote.write(work, steps.with(-1, { ...step, isDone: true }));
  return { folder: step.to, notes };
});

/** Brings a folder that holds work up to the user's files of now. The child's commits move on top of the new snapshot. */
export const catchUp = Effect.fnUntraced(function* (bench: Workbench, work: OpenWork, folder: Folder) {
  const { root, path, origin } = work;
  const history = yield* readHistory(path, folder.head);
  const { tree, changes, unmeant, remarks } = yield* readChange(bench, work, folder, []);
  if (yield* isUnrelated(bench, folder.head, history, changes)) return { folder, notes: [UNRELATED_NOTE] };
  // The drafts that the child took away are among the user's files too.
  const after = remarks.draftsKept.length > 0 && (yield* treeOf(bench.git, [...unmeant, ...changes], folder.base));
  const restored = after ? yield* mergeInto(bench, work, { before: tree, after }, true) : [];
  if (hasRepository(path)) yield* Effect.andThen(removeLocks(path), refreshRefs(root, path));
  const isCurrent = origin.snapshot === folder.snapshot && origin.head === folder.head;
  if (isCurrent && hasRepository(path) && !after) return { folder, notes: [] };

  const users = yield* differences(bench.git, folder.snapshot, origin.snapshot);
  const to = { ...folder, ...origin, base: yield* treeOf(bench.git, users, folder.base) };
  yield* pinBorrowed(storeOf(work), to.base, origin.head);
  const child = hasRepository(path) ? privateGit(path) : yield* makeRepository(root, path);
  const files = join(bench.scratch, "files");
  yield* checkOut(withNewIndex(bench), origin.snapshot, files);
  // The child's own index tells what it has reset, so it stays as it is until the step is written down.
  const [index, copy] = [join(path, ".git/index"), join(bench.scratch, "child-index")];
  if (statOf(index)) yield* attempt(() => copyFile(index, copy));
  const aside = child.with({ GIT_INDEX_FILE: copy });
  const snapshot = yield* commitSnapshot(aside, origin.head, files);
  const theirs = new Set([...users.map(({ name }) => name), ...remarks.draftsKept.map(rawName)]);
  const replaying = child.with({ GIT_INDEX_FILE: join(bench.scratch, "replay-index") });
  const tip = yield* replayCommits(replaying, history.commits, snapshot, ({ name }) => !theirs.has(name));
  // A first branch that holds nothing of its own would otherwise be left behind with the old snapshot.
  const isSpare = (ref: string): boolean => isFirstBranch(ref) && !history.otherBranches.includes(basename(ref));
  const spare = [...(yield* listRefs(child)).keys()].filter(isSpare).map((ref) => basename(ref));
  const branch = history.branch ?? spare[0] ?? newFirstBranch();
  yield* stepsNote.write(work, [...(yield* readSteps(work)), { from: folder, to, snapshot, tip, branch }]);
  const { notes } = yield* finishCatchUp(bench, work, folder);
  for (const name of spare) if (name !== branch) yield* child.run(["update-ref", "-d", `refs/heads/${name}`]);
  return { folder: to, notes: [...(users.length > 0 ? [CAUGHT_UP_NOTE] : []), ...restored, ...notes] };
});
