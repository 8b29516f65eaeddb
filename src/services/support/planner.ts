import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { PromptOverrides } from "../rules/run/conversation.ts";
import type { Refusal } from "../schemas/errors.ts";
import type { Plan } from "../schemas/plan.ts";
import type { Finished, Subagent } from "../schemas/record.ts";
import type { SpawnRequest } from "../schemas/request.ts";
import type { Sender } from "../wording/child.ts";

interface Continuation {
  /** Empty to go on with the task as it stands. */
  readonly message: string;
  readonly model?: string | undefined;
  readonly from: Sender;
}

/** Turns a request into a checked plan: model, tools, runner and history. Plans in one scope share a snapshot. */
export class Planner extends Context.Service<
  Planner,
  {
    /** Says how the agent's latest run changes its system prompt and tools, so that a fork can send the same. */
    notePrompt(overrides: PromptOverrides): Effect.Effect<void>;
    /** `on` is the child that the request names by that option. */
    plan(request: SpawnRequest, label: string, from: Sender, on?: Subagent): Effect.Effect<Plan, Refusal, Scope.Scope>;
    /** Plans a new run that goes on from a finished one's conversation. */
    planContinuation(earlier: Finished, continuation: Continuation): Effect.Effect<Plan, Refusal, Scope.Scope>;
  }
>()("subagent-inbox/Planner") {}
