import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { ContextMode, Thinking } from "./record.ts";
import type { Configuration } from "./settings.ts";

export interface Agent {
  readonly name: string;
  readonly description: string;
  readonly file: string;
  readonly instructions: string;
  /** A profile's name or tools' names, as written. `undefined` means the default profile. */
  readonly tools: ReadonlyArray<string> | undefined;
  readonly disallowedTools: ReadonlyArray<string>;
  readonly readOnly: boolean;
  readonly model: string | undefined;
  readonly thinking: Thinking | undefined;
  readonly context: ContextMode | undefined;
  readonly allowedContexts: ReadonlyArray<ContextMode> | undefined;
  readonly maxTurns: number | undefined;
  readonly extensions: ReadonlyArray<string>;
  readonly hidden: boolean;
}

export interface SkippedFile {
  readonly name: string;
  readonly file: string;
  readonly reason: string;
}

export interface Roster {
  /** By name in lower case. */
  readonly agents: ReadonlyMap<string, Agent>;
  readonly skipped: ReadonlyArray<SkippedFile>;
}

export class Agents extends Context.Service<
  Agents,
  {
    roster(configuration: Configuration): Effect.Effect<Roster>;
    /** A short list for the parent's prompt. It is made once, so the prompt cache holds. */
    readonly catalogue: Effect.Effect<string>;
  }
>()("subagent-inbox/Agents") {}
