import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";

/** The child that has just started gets the CPU first. */
const BOOT_DELAY = "500 millis";
const IDLE_LIFE = "2 minutes";
const LONGEST_START = "30 seconds";

export interface SparePool<A, E> {
  /** Moves the spare into the caller's scope, if there is one for this key. It is never handed out twice. */
  take(key: string): Effect.Effect<A | undefined, never, Scope.Scope>;
  /** Boots a spare in the background, in place of one for any other key. */
  prepare(key: string, boot: Effect.Effect<A, E, Scope.Scope>): Effect.Effect<void>;
}

/** Keeps at most one booted resource in reserve. A fiber owns it, so interrupting that fiber releases it. */
export const makeSparePool = Effect.fnUntraced(function* <
  A extends { readonly started: Effect.Effect<void> },
  E,
>(): Effect.fn.Return<SparePool<A, E>, never, Scope.Scope> {
  interface Spare {
    readonly key: string;
    /** Set when it is taken or replaced, so that its owner stops waiting. */
    readonly fate: Deferred.Deferred<"taken" | "replaced">;
    resource?: A;
    owner?: Fiber.Fiber<void>;
  }
  const owners = yield* FiberSet.make<void, never>();
  let current: Spare | undefined;

  return {
    take: Effect.fnUntraced(function* (key) {
      if (current?.key !== key || !current.resource || !current.owner) return undefined;
      const { resource, owner, fate } = current;
      current = undefined;
      yield* Deferred.succeed(fate, "taken");
      yield* Effect.addFinalizer(() => Fiber.interrupt(owner));
      return resource;
    }, Effect.uninterruptible),

    prepare: Effect.fnUntraced(function* (key, boot) {
      if (current?.key === key) return;
      const replaced = current;
      const spare: Spare = { key, fate: Deferred.makeUnsafe() };
      current = spare;
      const vacate = Effect.sync(() => {
        if (current === spare) current = undefined;
      });
      const standBy = Effect.gen(function* () {
        yield* Effect.sleep(BOOT_DELAY);
        spare.resource = yield* boot;
        yield* Effect.sleep(IDLE_LIFE);
      }).pipe(Effect.ignore, Effect.ensuring(vacate));
      const own = Effect.gen(function* () {
        if ((yield* Effect.raceFirst(Deferred.await(spare.fate), standBy)) === "taken") return yield* Effect.never;
        // Nobody waits for this one to go, so it is not stopped halfway through starting.
        if (spare.resource) yield* Effect.timeoutOption(spare.resource.started, LONGEST_START);
      });
      spare.owner = yield* FiberSet.run(owners, Effect.scoped(own));
      if (replaced) yield* Deferred.succeed(replaced.fate, "replaced");
    }),
  };
});
