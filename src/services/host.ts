import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Answer, Dialog } from "./dialogs.ts";
import type { Floor } from "./rules/wake.ts";
import type { Finished } from "./schemas/record.ts";

/** Who is on the other side of this session: a person, nobody (print and JSON mode), or the agent that spawned it. */
export type Audience = "human" | "nobody" | "parent";

/** The Pi session that the services live in. */
export class Host extends Context.Service<
  Host,
  {
    readonly sessionId: string;
    readonly audience: Audience;
    /** The custom entries of every branch, oldest first. */
    readonly entries: Effect.Effect<ReadonlyArray<{ readonly customType: string; readonly data?: unknown }>>;
    readonly floor: Effect.Effect<Floor>;
    append(customType: string, data: unknown): Effect.Effect<void>;
    addUsage(record: Finished): Effect.Effect<void>;
    emit(channel: string, data: unknown): Effect.Effect<void>;
    announce(records: ReadonlyArray<Finished>): Effect.Effect<void>;
    /** Shows a text once, however often it is given. */
    warn(text: string): Effect.Effect<void>;
    startTurn(text: string, records: ReadonlyArray<Finished>): Effect.Effect<void>;
    ask(dialog: Dialog): Effect.Effect<Answer>;
  }
>()("subagent-inbox/Host") {}
