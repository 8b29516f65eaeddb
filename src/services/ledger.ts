import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as PubSub from "effect/PubSub";
import type * as Scope from "effect/Scope";
import type { Refusal } from "./schemas/errors.ts";
import type { Active, ActiveState, Facts, Finished, Outcome, Progress, Subagent } from "./schemas/record.ts";

/** What is owed for each outcome, once: a notice to the human, a note to the agent, and at most one turn. */
export const DUTIES = ["announced", "told", "woken"] as const;
export type Duty = (typeof DUTIES)[number];

export type Mark = Duty | "read" | "cleared";

/** Says only that something changed. The Ledger has the truth, so a slow subscriber loses nothing. */
export type Change = "accepted" | "progressed" | "settled" | "marked";

export class Ledger extends Context.Service<
  Ledger,
  {
    accept(facts: Facts, worktree: string | null): Effect.Effect<Active>;
    /** Moves an active record forward. Any other move is ignored. */
    advance(id: string, state: ActiveState): Effect.Effect<void>;
    update(id: string, progress: Partial<Progress>): Effect.Effect<void>;
    /** The first outcome wins and never changes. */
    settle(id: string, outcome: Outcome): Effect.Effect<void>;
    /** Marks finished records. Reading or clearing one also ends what the agent is owed for it. */
    mark(mark: Mark, ids: ReadonlyArray<string>): Effect.Effect<void>;
    owed(duty: Duty): Effect.Effect<ReadonlyArray<Finished>>;
    get(id: string): Effect.Effect<Subagent, Refusal>;
    awaitFinished(id: string): Effect.Effect<Finished, Refusal>;
    readonly all: Effect.Effect<ReadonlyArray<Subagent>>;
    readonly changes: Effect.Effect<PubSub.Subscription<Change>, never, Scope.Scope>;
  }
>()("subagent-inbox/Ledger") {}
