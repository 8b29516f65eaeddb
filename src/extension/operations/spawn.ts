import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type { App } from "../../layers/app.ts";
import { checkTask } from "../../layers/planner.ts";
import { Labeler } from "../../services/labeler.ts";
import { Ledger } from "../../services/ledger.ts";
import { Planner } from "../../services/planner.ts";
import { type Refusal, refuse } from "../../services/schemas/errors.ts";
import type { Plan } from "../../services/schemas/plan.ts";
import type { Accepted, Batch, Sent } from "../../services/schemas/replies.ts";
import { decodeCall, LIMITS, SpawnRequest } from "../../services/schemas/request.ts";
import { Supervisor } from "../../services/supervisor.ts";

const launch = Effect.fnUntraced(function* (plan: Plan): Effect.fn.Return<Accepted, Refusal, App> {
  const { id, label, context, tools, state, agent, wake } = yield* (yield* Supervisor).spawn(plan);
  return { id, label, context, tools, state, agent, model: null, wake, notes: plan.notes };
});

const start = (request: SpawnRequest, label = ""): Effect.Effect<Accepted, Refusal, App> =>
  Planner.use((planner) => Effect.flatMap(planner.plan(request, label), launch));

export const spawn = Effect.fn("spawn")(function* (request: SpawnRequest): Effect.fn.Return<Accepted, Refusal, App> {
  const [label] = yield* (yield* Labeler).label([request]);
  return yield* start(request, label);
});

/** One bad item costs no other. */
export const spawnBatch = Effect.fn("spawnBatch")(function* (
  items: ReadonlyArray<unknown>,
): Effect.fn.Return<Batch, Refusal, App> {
  if (items.length === 0 || items.length > LIMITS.batch) {
    return yield* refuse(`A batch holds 1 to ${LIMITS.batch} subagents, and this one has ${items.length}.`);
  }
  const decoded = yield* Effect.forEach(items, (item) => Effect.result(decodeCall(SpawnRequest, item)));
  const labels = (yield* (yield* Labeler).label(
    decoded.filter(Result.isSuccess).map(({ success }) => success),
  )).values();
  const started = yield* Effect.forEach(decoded, (item) =>
    Effect.result(Effect.flatMap(Effect.fromResult(item), (request) => start(request, labels.next().value))),
  );
  return {
    accepted: started.flatMap((item, index) => (Result.isSuccess(item) ? [{ index, ...item.success }] : [])),
    failed: started.flatMap((item, index) => (Result.isFailure(item) ? [{ index, error: item.failure.message }] : [])),
  };
});

/** A message that the run no longer takes starts the next one, so none is lost. */
export const send = Effect.fn("send")(function* ({
  id,
  message,
}: {
  readonly id: string;
  readonly message: string;
  readonly model?: string;
}): Effect.fn.Return<Sent, Refusal, App> {
  yield* checkTask(message);
  if (yield* (yield* Supervisor).steer(id, message)) return { id, continued: false, notes: [] };
  const earlier = yield* (yield* Ledger).awaitFinished(id);
  const sequel = yield* launch(yield* (yield* Planner).planSequel(earlier, message));
  return { id: sequel.id, continued: true, notes: sequel.notes };
});
