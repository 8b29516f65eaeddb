// Stores a child's change and puts it on the branch, or says why its folder is kept without one.

import { dirname, relative, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { ChildError } from "../../services/schemas/errors.ts";
import { pathsOf, type UnfinishedWork } from "../../services/schemas/work.ts";
import type { Saved, SaveOptions } from "../../services/support/worktrees.ts";
import { KEPT_BECAUSE } from "../../services/wording/work.ts";
import { isInside, realPath } from "../system/files.ts";
import { commitForUser, currentBranch, moveBranch, removeBranch } from "./branch.ts";
import { finishCatchUp, formerFolders } from "./catch-up.ts";
import { MOST_NAMES, NO_REMARKS, named, readChange, storeChange } from "./change.ts";
import { findQuotes } from "./drafts.ts";
import { cacheFinder } from "./files.ts";
import { onDisk, rawName } from "./git.ts";
import { isUnrelated, readHistory } from "./history.ts";
import { withObjectsOf } from "./repository.ts";
import { release, removeWorktree, requireUnused, storeGit, storeOf, throwAway, workbench } from "./store.ts";
import { statOf } from "./system.ts";
import { byName, changesIn, differences, isAbsent } from "./trees.ts";

const closeUnchanged = Effect.fnUntraced(function* (work: UnfinishedWork): Effect.fn.Return<Saved, ChildError> {
  const branch = yield* removeBranch(work.root, work.branch);
  const closed = work.state === "open" ? work.closed : null;
  yield* removeWorktree(work, !!closed?.change);
  return { work: closed ?? { state: "unchanged", ...pathsOf(work), change: null, branch }, changes: [] };
});

const saveFolder = Effect.fnUntraced(function* (
  work: UnfinishedWork,
  { label, written }: SaveOptions,
): Effect.fn.Return<Saved, ChildError, Scope.Scope> {
  const { root, path } = work;
  if (!work.folder || !statOf(path)) {
    // A save that found no change may have removed the store just before Pi was killed.
    if (!work.change || !statOf(storeOf(work))) return yield* closeUnchanged(work);
    yield* throwAway(dirname(path), path);
    const saved = {
      ...pathsOf(work),
      branch: work.branch,
      state: "saved",
      folder: null,
      change: work.change,
      remarks: NO_REMARKS,
      conflicts: [],
    } as const;
    return { work: saved, changes: yield* changesIn(storeGit(storeOf(work)), work.change) };
  }
  const bench = yield* workbench(work);
  const { folder } = yield* finishCatchUp(bench, work, work.folder);
  const held = { ...pathsOf(work), folder, branch: work.branch };
  const stored = work.change ? yield* differences(bench.git, work.change.before, work.change.after) : [];
  const earlier = stored.filter((entry) => !isAbsent(entry)).map(({ name }) => name);
  // A later save is not told again what the child wrote.
  const patched =
    work.state === "saved"
      ? work.remarks.onlyInFolder
          .map(rawName)
          .filter((name) => cacheFinder(path)(name) && statOf(onDisk(root, name))?.isFile())
      : [];
  const real = realPath(path);
  const inside = written.map((file) => realPath(file)).filter((file) => isInside(real, file));
  const names = inside
    .map((file) => rawName(relative(real, file).replaceAll(sep, "/")))
    .filter((name) => !/(^|\/)\.git(\/|$)/i.test(name));
  const reading = readChange(bench, work, folder, [...earlier, ...names, ...patched]);
  const [read, history] = yield* Effect.all([reading, readHistory(path, folder.head)], { concurrency: 2 });
  const remarks = { ...read.remarks, otherBranches: history.otherBranches.slice(0, MOST_NAMES) };
  const keep = (reason: string, more = remarks): Saved => ({
    work: { ...held, state: "kept", change: null, remarks: more, reason },
    changes: [],
  });

  if (yield* isUnrelated(bench, folder.head, history, read.changes))
    return keep(KEPT_BECAUSE.unrelated, { ...remarks, draftsKept: [] });
  if (read.changes.length === 0)
    return Object.values(remarks).some(({ length }) => length > 0)
      ? keep(KEPT_BECAUSE.nothingToApply)
      : yield* closeUnchanged(work);
  const isStored = isDeepStrictEqual(byName(stored), byName(read.changes));
  const change = (isStored && work.change) || (yield* storeChange(bench, read.changes));
  const changes = yield* changesIn(bench.git, change);
  if (work.state === "saved" && isStored)
    return { work: { ...work, remarks: { ...remarks, notOnBranch: work.remarks.notOnBranch } }, changes };

  const saved = { ...held, state: "saved", change, conflicts: [] } as const;
  // The change can be applied without the branch, so a filter that fails, say, costs only that.
  return yield* Effect.gen(function* () {
    const commits = history.commits.filter((commit) => commit !== history.snapshot);
    const git = bench.git.with(commits.length > 0 ? withObjectsOf(path) : {});
    const drafted = [...(read.hasDrafts ? [folder] : []), ...(yield* formerFolders(work))];
    const quotes = yield* findQuotes(git, root, folder, read.tree, commits, drafted);
    const { commit, lacks } = yield* commitForUser(bench, work, folder.head, read.changes, {
      isPrivate: (entry) => read.isPrivate(entry) || quotes.has(entry.object),
      commits,
      message: label,
    });
    const branch =
      commit === folder.head
        ? yield* removeBranch(root, work.branch)
        : yield* moveBranch(work, commit, history.branch, label);
    return { work: { ...saved, branch, remarks: { ...remarks, notOnBranch: named(lacks) } }, changes };
  }).pipe(
    Effect.tapCause((cause) => Effect.logError("making a branch", cause)),
    Effect.orElseSucceed(() => ({
      work: { ...saved, remarks: { ...remarks, notOnBranch: named(read.changes.map(({ name }) => name)) } },
      changes,
    })),
  );
}, Effect.scoped);

export const save = Effect.fn("Worktrees.save")(function* (
  work: UnfinishedWork,
  options: SaveOptions,
): Effect.fn.Return<Saved> {
  // Another Pi has the same session open and is still running this child, so the work stays as it is.
  if (yield* Effect.isFailure(requireUnused(work))) return { work, changes: [] };
  const { folder, change, branch } = work;
  const keep = ({ message }: ChildError): Effect.Effect<Saved> =>
    Effect.succeed({
      work: {
        state: "kept",
        ...pathsOf(work),
        folder,
        change,
        branch,
        remarks: NO_REMARKS,
        reason: KEPT_BECAUSE.failed(message),
      },
      changes: [],
    });
  return yield* currentBranch(work).pipe(
    Effect.flatMap((branch) => saveFolder({ ...work, branch }, options)),
    Effect.catch(keep),
    Effect.tap(Effect.ignore(release(work))),
  );
});
