import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { ParentState } from "../rules/delivery/wake.ts";
import type { Refusal } from "../schemas/errors.ts";
import type { Answer, Question } from "../schemas/question.ts";
import type { Finished } from "../schemas/record.ts";
import type { Owner } from "../schemas/stored.ts";

/** Who is on the other side of this session: a person, nobody (print and JSON mode), or the agent that spawned it. */
type Audience = "human" | "nobody" | "parent";

/** This session's file, which another Pi may have added to, or the file that it was forked from. */
export type SessionFile = "own" | "origin";

export interface StoredEntry {
  readonly customType: string;
  readonly data?: unknown;
  readonly onBranch: boolean;
}

/** The Pi session that the services live in. During `/reload` there is no Pi to talk to, and the calls wait. */
export class Host extends Context.Service<
  Host,
  {
    readonly sessionId: string;
    readonly audience: Audience;
    /** This process. */
    readonly owner: Effect.Effect<Owner>;
    /** Whether a process is another Pi that is still running. */
    isRunningElsewhere(owner: Owner): Effect.Effect<boolean>;
    /** The custom entries of every branch, oldest first. */
    readonly entries: Effect.Effect<ReadonlyArray<StoredEntry>>;
    entriesOnDisk(file: SessionFile): Effect.Effect<ReadonlyArray<StoredEntry>>;
    /** These two fail when the session file cannot be written, and leave the file as it was. */
    append(customType: string, data: unknown): Effect.Effect<void, Refusal>;
    addUsage(record: Finished): Effect.Effect<void, Refusal>;
    emit(channel: string, data: unknown): Effect.Effect<void>;
    readonly parentState: Effect.Effect<ParentState>;
    showOutcomes(records: ReadonlyArray<Finished>): Effect.Effect<void>;
    /** Shows a text once, however often it is given. */
    warn(text: string): Effect.Effect<void>;
    startTurn(text: string, records: ReadonlyArray<Finished>): Effect.Effect<void>;
    ask(question: Question): Effect.Effect<Answer>;
  }
>()("subagent-inbox/Host") {}
