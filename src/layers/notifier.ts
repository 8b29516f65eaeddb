import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as PubSub from "effect/PubSub";
import { Host } from "../services/host.ts";
import { Ledger } from "../services/ledger.ts";
import { Notifier } from "../services/notifier.ts";
import { holdOf } from "../services/rules/wake.ts";
import { type Finished, idsOf, isUnread } from "../services/schemas/record.ts";
import { noteText, type TurnCause, turnText } from "../services/wording/notes.ts";

const NOTICE_GAP = "250 millis";
const NOTICE_HOLD = "900 millis";
const FREE_FLOOR = "1 second";
const IDLE_POLL = "100 millis";
/** More outcomes than this wait for the next message. */
const MOST_PER_MESSAGE = 256;
/** An agent that answers each last call with new children, and reads none, would never let Pi exit. */
const MOST_UNHEEDED_LAST_CALLS = 3;

export const NotifierLive = Layer.effect(
  Notifier,
  Effect.gen(function* () {
    const ledger = yield* Ledger;
    const host = yield* Host;
    const changes = yield* ledger.changes;
    // These two start open, because a restored session may owe a notice or a wake.
    const noticeDue = yield* Latch.make(true);
    const wakeDue = yield* Latch.make(true);
    const stirred = yield* Latch.make(false);
    const deliveryDue = yield* Latch.make(false);
    const requested = new Set<string>();
    let lastCalled: ReadonlyArray<string> = [];
    let unheeded = 0;

    const unread = Effect.map(ledger.all, (records) => records.filter(isUnread));
    const owedWakes = Effect.map(ledger.owed("woken"), (records) => records.filter(({ wake }) => wake));

    const takeTurn = Effect.fnUntraced(function* (cause: TurnCause, records: ReadonlyArray<Finished>) {
      const named = records.slice(0, MOST_PER_MESSAGE);
      yield* ledger.mark("woken", idsOf(named));
      return { named, text: turnText(cause, named) };
    });

    const startTurn = Effect.fnUntraced(function* (cause: TurnCause, records: ReadonlyArray<Finished>) {
      if (records.length === 0) return;
      const { named, text } = yield* takeTurn(cause, records);
      yield* host.startTurn(text, named);
    });

    const watch = Effect.gen(function* () {
      if (!(yield* PubSub.takeAll(changes)).includes("settled")) return;
      yield* noticeDue.open;
      yield* wakeDue.open;
    });

    const announce = Effect.gen(function* () {
      yield* noticeDue.await;
      yield* noticeDue.close;
      if ((yield* ledger.owed("announced")).length === 0) return;
      const another = noticeDue.close.pipe(Effect.andThen(Effect.timeoutOption(noticeDue.await, NOTICE_GAP)));
      yield* Effect.timeoutOption(Effect.repeat(another, { while: Option.isSome }), NOTICE_HOLD);
      const records = yield* ledger.owed("announced");
      yield* host.announce(records);
      yield* ledger.mark("announced", idsOf(records));
    });

    const wake = Effect.gen(function* () {
      yield* wakeDue.await;
      yield* wakeDue.close;
      while ((yield* owedWakes).length > 0) {
        yield* stirred.close;
        const hold = holdOf(yield* host.floor);
        // Only a person or a run ends the other holds, and both stir. Pi does not report every dialog's end.
        const watched = hold === undefined || hold === "dialog" || hold === "busy";
        const stir = yield* Effect.timeoutOption(stirred.await, watched ? FREE_FLOOR : Number.POSITIVE_INFINITY);
        if (hold || Option.isSome(stir) || holdOf(yield* host.floor)) continue;
        const news = (yield* ledger.owed("told")).filter((record) => !record.wake);
        const due = yield* owedWakes;
        if (due.length > 0) yield* startTurn("wake", [...due, ...news]);
      }
    });

    const deliverRequested = Effect.gen(function* () {
      const records = (yield* unread).filter(({ id }) => requested.has(id));
      requested.clear();
      yield* startTurn("deliver", records);
    });

    const deliverWhenIdle = Effect.gen(function* () {
      yield* deliveryDue.await;
      const abortedBefore = (yield* host.floor).aborted;
      while (!(yield* host.floor).idle) yield* Effect.sleep(IDLE_POLL);
      yield* deliveryDue.close;
      // Esc after the request takes it back.
      if (!abortedBefore && (yield* host.floor).aborted) requested.clear();
      yield* deliverRequested;
    });

    const loops = host.audience === "human" ? [watch, announce, wake, deliverWhenIdle] : [watch, announce];
    for (const loop of loops) yield* Effect.forkScoped(Effect.forever(loop));

    return Notifier.of({
      takeNote: Effect.fn("Notifier.takeNote")(function* ({ remind }) {
        const news = (yield* ledger.owed("told")).slice(0, MOST_PER_MESSAGE);
        const named = new Set(idsOf(news));
        const older = remind ? (yield* unread).filter(({ id }) => !named.has(id)) : [];
        if (news.length + older.length === 0) return undefined;
        yield* ledger.mark("told", idsOf(news));
        return noteText(news, older);
      }),

      takeLastCall: Effect.gen(function* () {
        const records = yield* ledger.owed("woken");
        if (records.length === 0) return undefined;
        const stillUnread = new Set(idsOf(yield* unread));
        unheeded = lastCalled.length > 0 && lastCalled.every((id) => stillUnread.has(id)) ? unheeded + 1 : 0;
        if (unheeded >= MOST_UNHEEDED_LAST_CALLS) return undefined;
        const { named, text } = yield* takeTurn("lastCall", records);
        lastCalled = idsOf(named);
        return text;
      }),

      deliver: Effect.fn("Notifier.deliver")(function* (records) {
        for (const { id } of records) requested.add(id);
        if (!(yield* host.floor).idle) return yield* Effect.as(deliveryDue.open, "deferred" as const);
        yield* deliverRequested;
        return "started" as const;
      }),

      stir: Effect.asVoid(stirred.open),
    });
  }),
);
