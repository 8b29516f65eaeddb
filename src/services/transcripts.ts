import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { ChildError, Refusal } from "./schemas/errors.ts";
import type { Brief, Plan } from "./schemas/plan.ts";
import type { Subagent, Usage } from "./schemas/record.ts";
import type { Message, Transcript } from "./schemas/transcript.ts";

export interface StoredTranscript {
  readonly transcript: Transcript;
  readonly brief: Brief;
  /** What this run used, without what it inherited. */
  readonly usage: Usage;
  /** What its model would be sent next, which after a compaction is less than the transcript. */
  context(): ReadonlyArray<Message>;
}

export class Transcripts extends Context.Service<
  Transcripts,
  {
    readonly newPath: Effect.Effect<string>;
    /** Keeps a child's transcript in memory for as long as the scope is open. */
    follow(plan: Plan): Effect.Effect<Transcript, never, Scope.Scope>;
    /** Writes the session file that the child starts from. */
    create(plan: Plan): Effect.Effect<void, ChildError>;
    read(record: Subagent): Effect.Effect<StoredTranscript, Refusal>;
    /** The live transcript of an active child, or the stored one. */
    view(record: Subagent): Effect.Effect<Transcript, Refusal>;
  }
>()("subagent-inbox/Transcripts") {}
