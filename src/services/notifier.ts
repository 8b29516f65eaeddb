import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Finished } from "./schemas/record.ts";

/** Tells the human and the agent about outcomes, each once. Notices and wakes run by themselves. */
export class Notifier extends Context.Service<
  Notifier,
  {
    /** The text for a request that is about to go out anyway. Taking it counts as telling. */
    takeNote(options: { readonly remind: boolean }): Effect.Effect<string | undefined>;
    /** The text for the turn that an agent without a human gets before its run ends. */
    readonly takeLastCall: Effect.Effect<string | undefined>;
    /** The human asks for a turn on these outcomes. It starts as soon as the agent is idle. */
    deliver(records: ReadonlyArray<Finished>): Effect.Effect<"started" | "deferred">;
    /** Something happened that may have freed the floor, or taken it. */
    readonly stir: Effect.Effect<void>;
  }
>()("subagent-inbox/Notifier") {}
