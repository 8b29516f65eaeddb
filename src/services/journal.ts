import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Past } from "./rules/replay.ts";
import type { Finished, Subagent } from "./schemas/record.ts";
import type { Mark } from "./schemas/stored.ts";

/** The Ledger's durable form: entries in the parent's session. A write that fails is tried again until it holds. */
export class Journal extends Context.Service<
  Journal,
  {
    readonly past: Effect.Effect<Past>;
    /** Whether another Pi that has this session open is running a record. */
    isRunningElsewhere(id: string): Effect.Effect<boolean>;
    /** The outcome that another Pi, or the session that this one was forked from, has stored for a record. */
    outcomeElsewhere(record: Subagent): Effect.Effect<Finished | undefined>;
    /** Stores that a record was accepted or has ended, adds its cost to Pi's totals, and tells other extensions. */
    milestone(record: Subagent): Effect.Effect<void>;
    /** Stores an outcome that has been counted and reported elsewhere. */
    copy(record: Finished): Effect.Effect<void>;
    work(record: Subagent): Effect.Effect<void>;
    mark(mark: Mark, ids: ReadonlyArray<string>): Effect.Effect<void>;
  }
>()("subagent-inbox/Journal") {}
