import type { ContextMode, Thinking } from "./record.ts";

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
