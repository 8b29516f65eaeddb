import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as PubSub from "effect/PubSub";
import { Journal } from "../services/journal.ts";
import { type Change, DUTIES, type Duty, Ledger, type Mark } from "../services/ledger.ts";
import { listSome, quote } from "../services/rules/text.ts";
import { type Refusal, refuse } from "../services/schemas/errors.ts";
import {
  ACTIVE_STATES,
  type Active,
  type Finished,
  isActive,
  isFinished,
  isUnread,
  NO_USAGE,
  type Subagent,
} from "../services/schemas/record.ts";

/** The human is told even of an outcome that the agent has already dealt with. */
const ENDS: Record<Mark, ReadonlyArray<Duty>> = {
  announced: ["announced"],
  told: ["told"],
  woken: ["told", "woken"],
  read: ["told", "woken"],
  cleared: ["told", "woken"],
};

export const LedgerLive = Layer.effect(
  Ledger,
  Effect.gen(function* () {
    const journal = yield* Journal;
    const changes = yield* PubSub.unbounded<Change>();
    const records = new Map<string, Subagent>();
    const endings = new Map<string, Deferred.Deferred<Finished>>();
    const owed: Record<Duty, Map<string, Finished>> = { announced: new Map(), told: new Map(), woken: new Map() };

    const store = (record: Subagent): void => {
      records.set(record.id, record);
      if (isFinished(record)) for (const duty of DUTIES) owed[duty].set(record.id, record);
      else endings.set(record.id, Deferred.makeUnsafe());
    };

    /** Returns whether the mark changed anything. */
    const applyMark = (mark: Mark, id: string): boolean => {
      const ended = ENDS[mark].filter((duty) => owed[duty].delete(id));
      const record = records.get(id);
      if (record && mark === "cleared" && isFinished(record)) return records.delete(id);
      if (!record || mark !== "read" || !isUnread(record)) return ended.length > 0;
      records.set(id, { ...record, unread: false });
      return true;
    };

    const past = yield* journal.past;
    let highestId = past.highestId;
    past.records.forEach(store);
    for (const { mark, ids } of past.marks) for (const id of ids) applyMark(mark, id);

    const changeActive = (id: string, change: (record: Active, now: number) => Active): Effect.Effect<void> =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        const record = records.get(id);
        if (!record || !isActive(record)) return;
        records.set(id, change(record, now));
        PubSub.publishUnsafe(changes, "progressed");
      });

    const get = (id: string): Effect.Effect<Subagent, Refusal> =>
      Effect.suspend(() => {
        const record = records.get(id);
        if (record) return Effect.succeed(record);
        const known = records.size > 0 ? `Known: ${listSome([...records.keys()].reverse(), 20)}.` : "There are none.";
        return Effect.fail(refuse(`No subagent has the id ${quote(id)}. ${known}`));
      });

    return Ledger.of({
      accept: Effect.fnUntraced(function* (facts, worktree) {
        const record: Active = {
          id: `sa-${++highestId}`,
          ...facts,
          state: "queued",
          createdAt: yield* Clock.currentTimeMillis,
          startedAt: null,
          lastEvent: "waiting for a slot",
          needsInput: false,
          usage: NO_USAGE,
          branch: null,
          worktree,
        };
        store(record);
        yield* journal.milestone(record);
        yield* PubSub.publish(changes, "accepted");
        return record;
      }, Effect.uninterruptible),

      advance: (id, state) =>
        changeActive(id, (record, now) =>
          ACTIVE_STATES.indexOf(state) > ACTIVE_STATES.indexOf(record.state)
            ? { ...record, state, lastEvent: state, startedAt: state === "starting" ? now : record.startedAt }
            : record,
        ),

      update: (id, progress) => changeActive(id, (record) => ({ ...record, ...progress })),

      settle: Effect.fnUntraced(function* (id, outcome) {
        const completedAt = yield* Clock.currentTimeMillis;
        const record = records.get(id);
        const ending = endings.get(id);
        if (!record || !ending) return;
        const { state } = outcome;
        const finished: Finished = {
          ...record,
          state,
          outcome,
          completedAt,
          unread: true,
          needsInput: false,
          lastEvent: state,
        };
        endings.delete(id);
        store(finished);
        yield* journal.milestone(finished);
        yield* PubSub.publish(changes, "settled");
        yield* Deferred.succeed(ending, finished);
      }, Effect.uninterruptible),

      mark: Effect.fnUntraced(function* (mark, ids) {
        const changed = ids.filter((id) => applyMark(mark, id));
        if (changed.length === 0) return;
        yield* journal.mark(mark, changed);
        yield* PubSub.publish(changes, "marked");
      }, Effect.uninterruptible),

      owed: (duty) => Effect.sync(() => [...owed[duty].values()]),
      get,
      awaitFinished: (id) =>
        Effect.suspend(() => {
          const ending = endings.get(id);
          return ending ? Deferred.await(ending) : get(id).pipe(Effect.filterOrElse(isFinished, () => Effect.never));
        }),
      all: Effect.sync(() => [...records.values()]),
      changes: PubSub.subscribe(changes),
    });
  }),
);
