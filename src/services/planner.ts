import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Refusal } from "./schemas/errors.ts";
import type { Plan } from "./schemas/plan.ts";
import type { Finished } from "./schemas/record.ts";
import type { SpawnRequest } from "./schemas/request.ts";

export class Planner extends Context.Service<
  Planner,
  {
    plan(request: SpawnRequest, label: string): Effect.Effect<Plan, Refusal>;
    /** Plans a new run that goes on from a finished one's conversation. */
    planSequel(earlier: Finished, message: string): Effect.Effect<Plan, Refusal>;
  }
>()("subagent-inbox/Planner") {}
