// A wake whose turn fails would leave its results lying until the user comes back, so it is given again.
import * as Effect from "effect/Effect";
import * as FiberHandle from "effect/FiberHandle";
import type * as Scope from "effect/Scope";
import { ParentActivity } from "../../services/support/parent-activity.ts";

const DELAY_SECONDS = [2, 4, 8, 16, 32, 60, 120, 120, 120, 120];

interface FailedWakes {
  /** A turn was started for these children. */
  given(ids: ReadonlyArray<string>): Effect.Effect<void>;
  /** Whether a child's wake failed, and it is time to give it again. It joins another wake before its time too. */
  isDue(id: string, withAnother: boolean): boolean;
  /** One step of the loop that follows the agent's runs. */
  readonly watchRuns: Effect.Effect<void>;
}

export const makeFailedWakes = Effect.fnUntraced(function* (
  onChange: Effect.Effect<unknown>,
): Effect.fn.Return<FailedWakes, never, ParentActivity | Scope.Scope> {
  const parent = yield* ParentActivity;
  const timer = yield* FiberHandle.make();
  /** The children of the wakes since the last run that ended well. */
  const woken = new Set<string>();
  let failures = 0;
  let retry: "none" | "later" | "due" = "none";

  const setRetry = (value: typeof retry): Effect.Effect<unknown> =>
    Effect.suspend(() => {
      retry = value;
      return onChange;
    });
  const callOff = Effect.andThen(FiberHandle.clear(timer), setRetry("none"));

  return {
    given: Effect.fnUntraced(function* (ids) {
      for (const id of ids) woken.add(id);
      yield* callOff;
    }),
    isDue: (id, withAnother) => woken.has(id) && (retry === "due" || (retry === "later" && withAnother)),
    watchRuns: Effect.gen(function* () {
      const { failed } = yield* parent.awaitRunEnd;
      if (woken.size === 0) return;
      yield* callOff;
      const seconds = failed ? DELAY_SECONDS[failures++] : undefined;
      if (seconds) {
        yield* setRetry("later");
        return void (yield* FiberHandle.run(timer, Effect.delay(setRetry("due"), seconds * 1000)));
      }
      woken.clear();
      failures = 0;
    }),
  };
});
