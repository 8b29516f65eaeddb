// Writes that must outlast a disk which is full for a while.
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { keepRunning } from "./fault-log.ts";

const RETRY_AFTER = "250 millis";
const LAST_TRIES = "1300 millis";

/** Tries the writes at once. One that fails holds back those after it, and all are tried again until they hold. */
type WriteQueue<E> = (...writes: ReadonlyArray<Effect.Effect<void, E>>) => Effect.Effect<void>;

/** Closing the scope gives the writes that are left their last tries. */
export const makeWriteQueue = Effect.fnUntraced(function* <E>(
  onFailure: (error: E) => Effect.Effect<void>,
): Effect.fn.Return<WriteQueue<E>, never, Scope.Scope> {
  const unwritten: Array<Effect.Effect<void, E>> = [];
  const writing = yield* Semaphore.make(1);
  const retryDue = yield* Latch.make(false);

  const flush = writing.withPermit(
    Effect.gen(function* () {
      for (let next = unwritten[0]; next; next = unwritten[0]) {
        const written = yield* Effect.result(next);
        if (Result.isFailure(written)) return yield* Effect.andThen(onFailure(written.failure), retryDue.open);
        unwritten.shift();
      }
      return yield* retryDue.close;
    }),
  );
  const retry = Effect.andThen(Effect.sleep(RETRY_AFTER), flush);

  yield* Effect.addFinalizer(() =>
    Effect.whileLoop({ while: () => unwritten.length > 0, body: () => retry, step: () => {} }).pipe(
      Effect.timeoutOption(LAST_TRIES),
      Effect.interruptible,
    ),
  );
  yield* Effect.forkScoped(keepRunning("storing entries", Effect.andThen(retryDue.await, retry)));

  return (...writes) =>
    Effect.suspend(() => {
      unwritten.push(...writes);
      return Effect.asVoid(flush);
    });
});
