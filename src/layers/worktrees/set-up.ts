// Makes a worktree ready: the user's files, a repository, the ignored files that it needs, and the set-up command.

import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Equal from "effect/Equal";
import type * as Scope from "effect/Scope";
import { attempt, ChildError } from "../../services/schemas/errors.ts";
import type { OpenWork, Origin, Paths, UnfinishedWork } from "../../services/schemas/work.ts";
import type { Ready, SetUpOptions } from "../../services/support/worktrees.ts";
import { folderNotes } from "../../services/wording/work.ts";
import { catchUp, finishCatchUp, mergeInto } from "./catch-up.ts";
import { readFolder } from "./change.ts";
import { copyInto } from "./copy.ts";
import { leftOutOf } from "./files.ts";
import { environment, onDisk, rawName } from "./git.ts";
import { chooseCopies } from "./ignored.ts";
import { preparePython } from "./python.ts";
import {
  exclude,
  hasRepository,
  inheritIgnoreRules,
  isPushingForbidden,
  privateGit,
  SNAPSHOT_REF,
  startRepository,
} from "./repository.ts";
import { claim, pinBorrowed, requireUnused, storeGit, storeOf, throwAway, workbench } from "./store.ts";
import { fault, remove, run, statOf } from "./system.ts";
import { checkOut, diffOf } from "./trees.ts";
import { redirectVariables } from "./variables.ts";

/** A file's time may lag behind the clock by a tick, and tells what the child made from what was there. */
const CLOCK_TICK = "10 millis";

/** What makes a child's commands run its own code. */
const prepareTools = Effect.fnUntraced(function* (
  work: Paths,
  { snapshot }: Origin,
  environments: ReadonlyArray<string>,
) {
  const names = yield* storeGit(storeOf(work)).records(["ls-tree", "-r", "--name-only", snapshot]);
  const python = yield* preparePython(work, environments, names);
  return { notes: python.notes, redirect: redirectVariables(work, python, names) } satisfies Ready;
});

export const joinFolder = Effect.fn("Worktrees.join")(function* (work: UnfinishedWork, writes: boolean) {
  const { path, folder, change } = work;
  if (!folder || !statOf(path)) return yield* fault(`the folder ${path} is gone`);
  yield* writes ? claim(work) : requireUnused(work);
  const { environments } = yield* chooseCopies(work, yield* leftOutOf(storeOf(work)));
  const ready = yield* prepareTools(work, folder, environments);
  // A child that can only read cannot run git. In the git folder, the file is no part of the work.
  const diff = join(path, ".git", "change.diff");
  const text = change ? yield* diffOf(storeGit(storeOf(work)), change) : "";
  // The child before may have left a link in either place.
  yield* remove(statOf(dirname(diff))?.isDirectory() ? diff : dirname(diff));
  yield* attempt(() => mkdir(dirname(diff), { recursive: true }).then(() => writeFile(diff, text, { flag: "wx" })));
  return { ...ready, diff };
});

export const setUp = Effect.fn("Worktrees.setUp")(function* (
  work: OpenWork,
  { command, env, onActivity, onMoved }: SetUpOptions,
): Effect.fn.Return<Ready, ChildError, Scope.Scope> {
  const { root, path, cwd, origin } = work;
  const [store, checkout] = [storeOf(work), { from: root, to: path }];
  yield* claim(work);
  const bench = yield* workbench(work);
  const earlier = work.folder
    ? yield* finishCatchUp(bench, work, work.folder).pipe(
        Effect.tap(({ folder }) => (Equal.equals(folder, work.folder) ? Effect.void : onMoved({ ...work, folder }))),
        Effect.flatMap(({ folder }) => catchUp(bench, work, folder)),
        Effect.tap(({ folder }) => onMoved({ ...work, folder })),
        Effect.uninterruptible,
      )
    : undefined;
  if (!earlier) {
    yield* onActivity("copying your files");
    if (statOf(path)) yield* throwAway(dirname(path), path);
    yield* Effect.forEach(["index", "index.lock"], (name) => remove(join(store, name)));
    yield* checkOut(storeGit(store), origin.snapshot, path);
    yield* startRepository(root, path, origin.head);
  }

  yield* onActivity("copying dependencies");
  const { absent, environments, copies } = yield* chooseCopies(work, yield* leftOutOf(store));
  const unread = yield* Effect.forEach(copies, ({ name, follow }) => copyInto(checkout, name, follow), {
    concurrency: 4,
  });
  if (hasRepository(path)) {
    yield* exclude(join(path, ".git"), [...copies.map(({ name }) => name), ...environments]);
    yield* inheritIgnoreRules(path, store);
  }
  // The child's folder may hold nothing that git tracks.
  yield* attempt(() => mkdir(cwd, { recursive: true }));
  const { notes, redirect } = yield* prepareTools(work, origin, environments);

  if (command && !earlier) {
    yield* onActivity(`running ${command}`);
    yield* run(command, [], {
      cwd: path,
      env: { ...environment(), ...redirect(environment()), ...env },
      shell: true,
      outlasts: true,
    }).pipe(
      Effect.mapError(
        (cause) => new ChildError({ message: `worktreeSetup (${command}) failed:\n${cause.message}`, cause }),
      ),
    );
    // What the command changed, such as a lock file, is not the child's work.
    const child = privateGit(path);
    yield* child.run(["add", "--all"]);
    const commit = yield* child.commitIndex(yield* child.find("HEAD"), "Changes made by worktreeSetup");
    for (const ref of ["HEAD", SNAPSHOT_REF]) yield* child.run(["update-ref", ref, commit]);
  }
  // With the copied files in the base, a child's edit to one can be merged like any other.
  const editable = copies.map(({ name }) => rawName(name)).filter((name) => statOf(onDisk(path, name))?.isFile());
  const base =
    !earlier && (command || editable.length > 0)
      ? (yield* readFolder(work, origin.snapshot, editable)).tree
      : origin.snapshot;
  if (base !== origin.snapshot) yield* pinBorrowed(store, base, origin.head);
  const readyAt = yield* Clock.currentTimeMillis;
  yield* Effect.sleep(CLOCK_TICK);
  // Someone has deleted the folder, but the change is still there.
  const restored = !earlier && work.change ? yield* mergeInto(bench, work, work.change, false) : [];
  if (!earlier) yield* onMoved({ ...work, folder: { ...origin, base, readyAt } });

  const lacking = [...new Set([...absent, ...unread.flat()])].filter((name) => !statOf(join(path, name)));
  const hasDrafts = hasRepository(path) && (yield* isPushingForbidden(path));
  return { notes: [...(earlier?.notes ?? restored), ...folderNotes(lacking, hasDrafts), ...notes], redirect };
}, Effect.scoped);
