import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { pass, QUIET_PARENT, startCore } from "../support/core.ts";
import { range, seeded } from "../support/random.ts";

const named = (text = "") => [...text.matchAll(/^- (sa-\d+) /gm)].map(([, id]) => id);

describe("notices", () => {
  it.effect("join outcomes that are close together, and are never held over a second", () =>
    Effect.gen(function* () {
      const core = yield* startCore();
      for (const _ of range(7)) yield* Effect.andThen(core.finished(), pass(200));
      yield* pass(50);
      expect(core.seen.notices).toEqual([
        ["sa-1", "sa-2", "sa-3", "sa-4", "sa-5"],
        ["sa-6", "sa-7"],
      ]);
    }),
  );
});

describe("the note", () => {
  it.effect("names what is new and unread at that moment, once, and never a result", () =>
    Effect.gen(function* () {
      const core = yield* startCore();
      for (const _ of range(3)) yield* core.finished();
      yield* core.ledger.mark("read", ["sa-1"]);
      yield* core.ledger.mark("cleared", ["sa-2"]);
      const note = yield* core.notifier.takeNote({ remind: false });
      expect(note.match(/sa-\d+/g)).toEqual(["sa-3"]);
      expect(note).not.toContain("secret");
      expect(yield* core.notifier.takeNote({ remind: false })).toBeUndefined();
    }),
  );

  it.effect("becomes a reminder of under 400 bytes, however many are unread", () =>
    Effect.gen(function* () {
      const core = yield* startCore();
      for (const _ of range(200)) yield* core.finished();
      yield* core.notifier.takeNote({ remind: true });
      const reminder = yield* core.notifier.takeNote({ remind: true });
      expect(reminder).toContain("200 earlier outcomes");
      expect(Buffer.byteLength(reminder)).toBeLessThan(400);
    }),
  );
});

describe("a wake", () => {
  it.effect("comes once after a free second, shared by those that are due, and only if asked for", () =>
    Effect.gen(function* () {
      const core = yield* startCore();
      yield* core.finished();
      yield* pass(5000);
      yield* core.finished({ wake: true });
      yield* core.finished({ wake: true });
      yield* pass(999);
      expect(core.seen.turns).toEqual([]);
      yield* pass(60_000);
      expect(core.seen.turns.map(named)).toEqual([["sa-2", "sa-3", "sa-1"]]);
    }),
  );

  it.effect.each([
    { idle: false },
    { draft: "half" },
    { dialogOpen: true },
    { aborted: true },
    { lastReply: "Which?" },
  ])("holds while %o", (hold) =>
    Effect.gen(function* () {
      const core = yield* startCore();
      Object.assign(core.parent, hold);
      yield* core.finished({ wake: true });
      yield* core.notifier.takeNote({ remind: true });
      yield* pass(60_000);
      expect(core.seen.turns).toEqual([]);
      Object.assign(core.parent, QUIET_PARENT);
      yield* core.pressKey;
      yield* pass(1000);
      expect(core.seen.turns).toHaveLength(1);
    }),
  );

  it.effect("is dropped when the result is read first", () =>
    Effect.gen(function* () {
      const core = yield* startCore();
      yield* core.ledger.mark("read", [yield* core.finished({ wake: true })]);
      yield* pass(60_000);
      expect(core.seen.turns).toEqual([]);
    }),
  );
});

it.effect("a delivery that is asked for during a run waits for its end", () =>
  Effect.gen(function* () {
    const core = yield* startCore();
    yield* core.finished();
    core.parent.idle = false;
    expect(yield* core.notifier.deliver(yield* core.ledger.all)).toBe("deferred");
    yield* pass(5000);
    expect(core.seen.turns).toEqual([]);
    Object.assign(core.parent, { idle: true, draft: "kept", lastReply: "Which?" });
    yield* pass(5000);
    expect(core.seen.turns.map(named)).toEqual([["sa-1"]]);
  }),
);

it.effect("last calls end for an agent that keeps spawning and never reads", () =>
  Effect.gen(function* () {
    const core = yield* startCore({ audience: "nobody" });
    const calls = yield* Effect.forEach(range(6), () => Effect.andThen(core.finished(), core.notifier.takeLastCall));
    expect(calls.map(Boolean)).toEqual([true, true, true, false, false, false]);
  }),
);

it.effect.each(range(60))(
  "seed %i: across reloads, each outcome is shown once, and told once unless it was read first",
  (seed) =>
    Effect.gen(function* () {
      const random = seeded(seed);
      const entries = [];
      const [ids, shown, told, dealtWith] = [[], [], [], new Set()];
      let core = yield* startCore({ entries });
      let live = [];
      const collect = () => {
        shown.push(...core.seen.notices.splice(0).flat());
        // A wake may name an outcome again, but only an unread one.
        for (const id of core.seen.turns.splice(0).flatMap(named)) {
          expect(dealtWith).not.toContain(id);
          if (!told.includes(id)) told.push(id);
        }
      };
      const note = Effect.fnUntraced(function* () {
        const text = yield* core.notifier.takeNote({ remind: random.chance(0.5) });
        for (const id of text?.match(/sa-\d+/g) ?? []) expect(dealtWith).not.toContain(id);
        told.push(...named(text));
      });
      const reload = Effect.fnUntraced(function* () {
        yield* core.close;
        collect();
        core = yield* startCore({ entries });
        live = [];
      });
      const moves = [
        () => Effect.map(core.spawn({ wake: random.chance(0.4) }), (id) => [ids.push(id), live.push(id)]),
        () => (live.length > 0 ? random.pick([core.finish, core.crash])(random.pick(live)) : Effect.void),
        Effect.fnUntraced(function* () {
          const record = random.pick((yield* core.ledger.all).filter(({ outcome }) => outcome));
          if (record)
            yield* Effect.map(
              Effect.andThen(core.ledger.mark(random.pick(["read", "cleared"]), [record.id]), core.ledger.confirmReads),
              () => dealtWith.add(record.id),
            );
        }),
        () =>
          Effect.andThen(
            Effect.sync(() => Object.assign(core.parent, { idle: random.chance(0.7), aborted: random.chance(0.2) })),
            core.pressKey,
          ),
        () => pass(random.pick([100, 1100])),
        note,
        () => (random.chance(0.3) ? reload() : Effect.void),
      ];
      for (const _ of range(80)) yield* Effect.map(random.pick(moves)(), collect);
      yield* reload();
      yield* note();
      yield* pass();
      yield* Effect.map(pass(2000), collect);
      expect(new Set(ids).size).toBe(ids.length);
      expect(shown.toSorted()).toEqual(ids.toSorted());
      expect(told.toSorted()).toEqual(ids.filter((id) => told.includes(id) || !dealtWith.has(id)).sort());
    }),
);

it.effect.each([
  [false, 0],
  [true, 1],
])("with an earlier abort %s, a deferred delivery that ends on an abort starts %i turns", ([aborted, turns]) =>
  Effect.gen(function* () {
    const core = yield* startCore();
    yield* core.finished();
    Object.assign(core.parent, { idle: false, aborted });
    yield* Effect.andThen(core.notifier.deliver(yield* core.ledger.all), pass());
    Object.assign(core.parent, { idle: true, aborted: true });
    yield* pass(5000);
    expect(core.seen.turns).toHaveLength(turns);
  }),
);
