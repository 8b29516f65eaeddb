// Takes the snapshot at the spawn, and gives a child's store a copy once the child has been accepted.

import { randomUUID } from "node:crypto";
import { copyFileSync, linkSync, mkdirSync, renameSync } from "node:fs";
import { mkdir, readdir } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as RcMap from "effect/RcMap";
import type * as Scope from "effect/Scope";
import type * as Semaphore from "effect/Semaphore";
import { attempt, type ChildError } from "../../services/schemas/errors.ts";
import {
  isUnfinished,
  type OldWork,
  type OpenWork,
  type Origin,
  pathsOf,
  type Work,
} from "../../services/schemas/work.ts";
import { takeSnapshot } from "./files.ts";
import { locate } from "./git.ts";
import { requireUnused, scratchIn, storeOf } from "./store.ts";
import { inBatches, remove, statOf, tried } from "./system.ts";

interface Snapshot {
  readonly origin: Origin;
  readonly store: string;
}

/**
 * Each file arrives whole, because half an object that a kill had left would pass for the object from then on. Nothing
 * writes into these files, so a hard link will do.
 */
const copyStore = Effect.fnUntraced(function* (from: string, to: string) {
  const entries = yield* attempt(() => readdir(from, { recursive: true, withFileTypes: true }));
  yield* attempt(() => mkdir(to, { recursive: true, mode: 0o700 }));
  yield* inBatches(entries, (entry) => {
    const source = join(entry.parentPath, entry.name);
    const target = join(to, relative(from, source));
    if (entry.isDirectory()) mkdirSync(target, { recursive: true });
    else if (!tried(() => linkSync(source, target)) && !(/objects.\w\w.\w+$/.test(target) && statOf(target))) {
      const draft = join(to, `tmp_${randomUUID()}`);
      copyFileSync(source, draft);
      renameSync(draft, target);
    }
  });
});

/** `workingCopy` is held while the user's files are read, so that no snapshot sees half of an apply. */
export const makePlanning = Effect.fnUntraced(function* (home: string, workingCopy: Semaphore.Semaphore) {
  /** Spawns share a snapshot that was started after they were requested. Starting one begins the next round. */
  let round = 0;
  const roundOf = new WeakMap<Scope.Scope, number>();
  const planned = new WeakMap<OpenWork, string>();
  const snapshots = yield* RcMap.make({
    lookup: Effect.fnUntraced(function* ([root]: readonly [string, number]): Effect.fn.Return<
      Snapshot,
      ChildError,
      Scope.Scope
    > {
      const store = yield* scratchIn(home);
      const take = Effect.suspend(() => {
        round++;
        return takeSnapshot(root, store);
      });
      return { store, origin: yield* workingCopy.withPermit(take) };
    }),
  });

  const plan = Effect.fn("Worktrees.plan")(function* (cwd: string, earlier: Exclude<Work, OldWork> | null) {
    const scope = yield* Effect.scope;
    const asked = roundOf.get(scope) ?? round;
    roundOf.set(scope, asked);
    const { root, prefix } = earlier ? { root: earlier.root, prefix: "" } : yield* locate(cwd);
    const path = join(home, randomUUID().slice(0, 8));
    const paths = pathsOf(earlier ?? { root, path, cwd: resolve(path, prefix) });
    yield* requireUnused(paths);
    const { origin, store } = yield* RcMap.get(snapshots, [root, asked]);
    const work: OpenWork =
      earlier && isUnfinished(earlier)
        ? {
            state: "open",
            ...paths,
            origin,
            folder: statOf(earlier.path) ? earlier.folder : null,
            change: earlier.change,
            branch: earlier.branch,
            closed: null,
          }
        : { state: "open", ...paths, origin, folder: null, change: null, branch: null, closed: earlier };
    planned.set(work, store);
    return work;
  });

  const keep = Effect.fnUntraced(function* (work: OpenWork) {
    const [snapshot, store] = [planned.get(work), storeOf(work)];
    if (!snapshot) return;
    const isNew = !statOf(store);
    yield* copyStore(snapshot, store).pipe(Effect.tapError(() => (isNew ? Effect.ignore(remove(store)) : Effect.void)));
  });

  return { plan, keep };
});
