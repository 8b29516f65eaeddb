import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { DUTIES, type Mark } from "./ledger.ts";
import { Outcome, Status, type Subagent, TerminalState } from "./schemas/record.ts";

export const MILESTONE_ENTRY = "subagent_milestone";
export const MARK_ENTRY = "subagent_mark";
export const MILESTONE_CHANNEL = "subagent:milestone";
export const FORMAT_VERSION = 1;

/** `/fork` and `/clone` copy entries into a new session, so each says whose it is. */
const envelope = { version: Schema.Literal(FORMAT_VERSION), session: Schema.String };

export const Milestone = Schema.Union([
  Schema.Struct({ ...envelope, event: Schema.Literal("accepted"), status: Status }),
  Schema.Struct({ ...envelope, event: TerminalState, status: Status, outcome: Outcome }),
]);
export type Milestone = typeof Milestone.Type;

export const StoredMark = Schema.Struct({
  ...envelope,
  mark: Schema.Literals([...DUTIES, "read", "cleared"]),
  ids: Schema.Array(Schema.String),
});
export type StoredMark = typeof StoredMark.Type;

export interface Past {
  /** The latest stored state of each record, oldest record first. */
  readonly records: ReadonlyArray<Subagent>;
  readonly marks: ReadonlyArray<StoredMark>;
  readonly highestId: number;
}

/** The Ledger's durable form: entries in the parent's session. */
export class Journal extends Context.Service<
  Journal,
  {
    readonly past: Effect.Effect<Past>;
    milestone(record: Subagent): Effect.Effect<void>;
    mark(mark: Mark, ids: ReadonlyArray<string>): Effect.Effect<void>;
  }
>()("subagent-inbox/Journal") {}
