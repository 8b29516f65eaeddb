import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as RcMap from "effect/RcMap";
import * as Semaphore from "effect/Semaphore";
import { ChildError, type Refusal, refuse } from "../../services/schemas/errors.ts";
import { type Change, isUnfinished, type Paths, pathsOf, type Work } from "../../services/schemas/work.ts";
import { type ApplyOptions, Worktrees } from "../../services/support/worktrees.ts";
import { removeBranch } from "./branch.ts";
import { readable } from "./git.ts";
import { mergeChange } from "./merge.ts";
import { migrate, migratedNote, removeOldRefs } from "./migrate.ts";
import { makePlanning } from "./plan.ts";
import { save } from "./save.ts";
import { joinFolder, setUp } from "./set-up.ts";
import { removeWorktree, requireUnused, storeGit, storeOf, throwAway, workbench } from "./store.ts";
import { fault, type Step, statOf } from "./system.ts";
import { diffOf } from "./trees.ts";
import { CHILD_LABEL, USER_LABEL } from "./versions.ts";
import { type PartlyWritten, removeLeftovers, writeFiles } from "./write-files.ts";

const refusing = <A, R>(
  opening: string,
  step: Effect.Effect<A, ChildError | PartlyWritten | Refusal, R>,
): Effect.Effect<A, Refusal, R> =>
  Effect.mapError(step, (error) =>
    refuse(
      `${error._tag === "PartlyWritten" ? "The changes were partly applied" : opening}: ${error.message.replace(/\.$/, "")}.`,
      error,
    ),
  );

const changeOf = (work: Work): Step<Change> => {
  if (work.state === "open") return Effect.fail(fault("the work is not saved yet"));
  if (work.state === "kept") return Effect.fail(fault(`${work.reason}. The folder is ${work.path}`));
  if (work.state === "old" || !work.change) return Effect.fail(fault("there are no changes"));
  return statOf(storeOf(work)) ? Effect.succeed(work.change) : Effect.fail(fault("the change is no longer kept"));
};

/** `home` holds the worktrees and their stores. */
export const worktreesLayer = (home: string): Layer.Layer<Worktrees> =>
  Layer.effect(
    Worktrees,
    Effect.gen(function* () {
      const workingCopy = yield* Semaphore.make(1);
      const { plan, keep } = yield* makePlanning(home, workingCopy);
      const locks = yield* RcMap.make({ lookup: (_path: string) => Semaphore.make(1) });
      /** One thing at a time happens to a folder and its store. */
      const inTurn = <A, E>({ path }: Paths, step: Effect.Effect<A, E>): Effect.Effect<A, E> =>
        Effect.scoped(Effect.flatMap(RcMap.get(locks, path), (lock) => lock.withPermit(step)));

      const merge = Effect.fnUntraced(function* (work: Work) {
        const since = isUnfinished(work) ? work.folder?.snapshot : undefined;
        const options = { root: work.root, labels: [USER_LABEL, CHILD_LABEL] } as const;
        return yield* mergeChange(yield* workbench(work), yield* changeOf(work), work.root, options, since);
      }, Effect.scoped);

      const apply = Effect.fn("Worktrees.apply")(function* (work: Work, { markers, check }: ApplyOptions) {
        yield* requireUnused(work);
        const merged = yield* workingCopy.withPermit(merge(work));
        const writes = markers || merged.conflicts.length === 0 ? merged.writes : [];
        // A guard may ask the user, and no spawn should wait for that. Writing notices a file that changed meanwhile.
        if (check && writes.length > 0)
          yield* check(
            writes.map(({ name, to }) => ({
              path: join(work.root, readable(name)),
              content: to?.bytes.toString() ?? null,
            })),
          );
        yield* workingCopy.withPermit(writeFiles(work.root, writes));
        if (merged.conflicts.length === 0) yield* removeLeftovers(work.root, merged.names);
        return {
          written: writes.map(({ name }) => readable(name)),
          conflicts: merged.conflicts.map(readable),
          unmarked: merged.unmarked.map(readable),
        };
      });
      const applying = yield* Semaphore.make(1);

      const close = Effect.fn("Worktrees.close")(function* (work: Work, state: "applied" | "discarded") {
        if (work.state === "open" || work.state === "old") return yield* fault("the work is not saved yet");
        yield* requireUnused(work);
        const hasCheckout = statOf(work.root) !== undefined;
        const branch = hasCheckout ? yield* removeBranch(work.root, work.branch) : null;
        if (hasCheckout && (yield* migratedNote.read(work))) yield* removeOldRefs(work);
        yield* removeWorktree(work, work.change !== null);
        return { state, ...pathsOf(work), change: work.change, branch };
      });

      return Worktrees.of({
        plan: (cwd, earlier) =>
          refusing(
            earlier ? "The work cannot be continued" : `A worktree needs a git repository with a commit. In ${cwd}`,
            earlier?.state === "old" ? Effect.fail(fault("it could not be migrated")) : plan(cwd, earlier),
          ),
        keep: (work) => refusing("The snapshot could not be stored", keep(work)),
        setUp: (work, options) =>
          Effect.mapError(
            inTurn(work, setUp(work, options)),
            (cause) => new ChildError({ message: `The worktree could not be set up: ${cause.message}`, cause }),
          ),
        join: (work, writes) => inTurn(work, joinFolder(work, writes)),
        save: (work, options) => inTurn(work, save(work, options)),
        apply: (work, options) =>
          refusing("Nothing was applied", applying.withPermit(inTurn(work, apply(work, options)))),
        conflicts: (work) =>
          refusing(
            "The change could not be read",
            Effect.map(inTurn(work, workingCopy.withPermit(merge(work))), ({ conflicts }) => conflicts.map(readable)),
          ),
        close: (work, state) => refusing("The worktree was not removed", inTurn(work, close(work, state))),
        diff: (work) =>
          refusing(
            "There is no diff",
            Effect.flatMap(changeOf(work), (change) => diffOf(storeGit(storeOf(work)), change)),
          ),
        forget: (work) => Effect.ignore(inTurn(work, throwAway(home, storeOf(work))), { log: true }),
        migrate: (work) =>
          refusing("The work of an earlier version could not be read", inTurn(work, migrate(home, work))),
      });
    }),
  );
