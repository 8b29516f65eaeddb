import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { SpawnRequest } from "./schemas/request.ts";

export class Labeler extends Context.Service<
  Labeler,
  {
    /** One label for each request of a batch, made without a model. */
    label(requests: ReadonlyArray<SpawnRequest>): Effect.Effect<ReadonlyArray<string>>;
  }
>()("subagent-inbox/Labeler") {}
