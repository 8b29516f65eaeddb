// Who may be in a folder at one time, and what the runs of one task or one change have between them.
import { expect, it } from "@effect/vitest";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Scope from "effect/Scope";
import { clear } from "../../src/extension/operations/records.ts";
import { diffWork } from "../../src/extension/operations/work.ts";
import { tasksOf } from "../../src/services/rules/delivery/inbox.ts";
import { refuse } from "../../src/services/schemas/errors.ts";
import { idsOf } from "../../src/services/schemas/record.ts";
import { reopened } from "../../src/services/schemas/work.ts";
import { pass, startCore } from "../support/core.ts";
import { savedWork } from "../support/screen.ts";

const SAVED = savedWork({ folder: { head: "h", snapshot: "s", base: "b", readyAt: 0 } });
const CHANGES = [{ path: "a", added: 1, removed: 0 }];
const work = reopened(SAVED);
const ready = Effect.succeed({ notes: [], diff: "change.diff" });
const worktrees = {
  keep: () => Effect.void,
  setUp: () => ready,
  join: () => ready,
  save: () => Effect.succeed({ work: SAVED, changes: CHANGES }),
  diff: () => Effect.succeed(""),
  conflicts: () => Effect.succeed([]),
};

it.effect("readers share a folder, and a writer has it alone", () =>
  Effect.gen(function* () {
    const core = yield* startCore({ worktrees });
    const on = yield* core.finished({ work, canWrite: true });
    for (const canWrite of [false, false, true, false]) yield* core.spawn({ work, joins: true, on, canWrite });
    expect(yield* core.states).toEqual(["completed", "running", "running", "queued", "queued"]);
    yield* core.finish("sa-2");
    expect((yield* core.states).slice(3)).toEqual(["queued", "queued"]);
    yield* core.finish("sa-3");
    expect((yield* core.states).slice(3)).toEqual(["running", "queued"]);
  }),
);

it.effect("work that is being applied is neither applied again nor given to a child, until that has ended", () =>
  Effect.gen(function* () {
    const core = yield* startCore({ worktrees });
    const id = yield* core.finished({ work, canWrite: true });
    const applying = yield* Scope.make();
    yield* Scope.provide(core.supervisor.holdWork(id), applying);
    const continuing = core.spawn({ work, canWrite: true, continues: id });
    for (const refused of [core.supervisor.holdWork(id), continuing])
      expect((yield* Effect.flip(refused)).message).toContain("being applied or discarded");
    yield* Scope.close(applying, Exit.void);
    expect(yield* continuing).toBe("sa-2");
  }),
);

it.effect("a snapshot is kept only once a stored record names it, and a child whose snapshot is lost fails", () =>
  Effect.gen(function* () {
    const entries = [];
    const keep = () => Effect.fail(refuse(`No room after ${entries.map(({ data }) => data.event)}.`));
    const core = yield* startCore({ entries, worktrees: { ...worktrees, keep } });
    const { outcome } = yield* core.ledger.get(yield* core.spawn({ work, canWrite: true }));
    expect(outcome).toMatchObject({ state: "failed", stage: "worktree", error: "No room after accepted." });
    expect(core.seen.opened).toEqual([]);
  }),
);

it.effect("two that write on a change in the user's own files take turns too", () =>
  Effect.gen(function* () {
    const core = yield* startCore();
    const on = yield* core.spawn({ canWrite: true });
    for (const _ of [1, 2]) yield* core.spawn({ on, canWrite: true });
    yield* core.finish(on);
    expect(yield* core.states).toEqual(["completed", "running", "queued"]);
  }),
);

it.effect("a reader has no changes of its own, also when the work is saved by its id", () =>
  Effect.gen(function* () {
    const core = yield* startCore({ worktrees });
    const on = yield* core.finished({ work, canWrite: true });
    const reader = yield* core.finished({ work, joins: true, on, canWrite: false });
    expect((yield* Effect.scoped(core.supervisor.holdWork(reader))).changes).toBeNull();
  }),
);

it.effect("after a kill, a worker is not resumed before its work is saved, though a reader was queued on it", () =>
  Effect.gen(function* () {
    const killed = yield* startCore({ worktrees });
    const on = yield* killed.spawn({ work, canWrite: true });
    yield* killed.spawn({ work, joins: true, on, canWrite: false });
    const saving = yield* Deferred.make();
    const save = () => Effect.andThen(Deferred.await(saving), worktrees.save());
    const core = yield* startCore({ entries: [...killed.seen.entries], worktrees: { ...worktrees, save } });
    const gone = yield* Effect.forkChild(core.supervisor.awaitGone(on));
    yield* pass();
    yield* Deferred.succeed(saving, undefined);
    expect(yield* Fiber.join(gone)).toMatchObject({ work: { state: "saved" }, changes: CHANGES });
    expect((yield* core.ledger.get("sa-2")).changes).toBeNull();
  }),
);

const runsIn = (core) =>
  Effect.map(core.ledger.all, (records) => tasksOf(records).map((task) => idsOf([...task.earlier, task])));

it.effect("a task stays one when runs in its middle are cleared, or come back on another branch", () =>
  Effect.gen(function* () {
    const core = yield* startCore();
    for (const continues of [null, "sa-1", "sa-2", "sa-3"]) yield* core.finished({ continues });
    yield* core.ledger.mark("cleared", ["sa-2", "sa-3"]);
    expect(yield* runsIn(core)).toEqual([["sa-1", "sa-4"]]);
    expect(yield* runsIn(yield* startCore({ entries: [...core.seen.entries] }))).toEqual([["sa-1", "sa-4"]]);

    for (const entry of core.seen.entries) entry.onBranch = entry.data.mark !== "cleared";
    yield* core.ledger.followBranch;
    expect(yield* runsIn(core)).toEqual([["sa-1", "sa-2", "sa-3", "sa-4"]]);
  }),
);

it.effect("clearing what has been read keeps the runs after one that is unread", () =>
  Effect.gen(function* () {
    const core = yield* startCore();
    for (const continues of [null, "sa-1", "sa-2"]) yield* core.finished({ continues });
    yield* core.ledger.mark("read", ["sa-1", "sa-3"]);
    expect(yield* core.provide(clear(undefined))).toMatchObject({ cleared: ["sa-1"], kept: ["sa-2", "sa-3"] });
  }),
);

it.effect("an apply that comes while the diff is being read waits for that, and is not refused", () =>
  Effect.gen(function* () {
    const save = () => Effect.delay(worktrees.save(), 10);
    const core = yield* startCore({ worktrees: { ...worktrees, save } });
    const id = yield* core.finished({ work, canWrite: true });
    yield* pass(10);
    yield* Effect.forkChild(core.provide(diffWork(id)));
    yield* pass();
    const applying = yield* Effect.forkChild(Effect.scoped(core.supervisor.holdWork(id)));
    yield* pass(20);
    expect((yield* Fiber.join(applying)).id).toBe(id);
  }),
);
