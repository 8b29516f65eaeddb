import * as Schema from "effect/Schema";
import { ShellLimit } from "../shell/limit.ts";
import type { Facts } from "./record.ts";
import { SpawnOptions } from "./request.ts";
import type { Message } from "./transcript.ts";

/** Where the worktree of an isolated child comes from, and where it goes. */
export const Checkout = Schema.Struct({
  root: Schema.String,
  base: Schema.String,
  path: Schema.String,
  cwd: Schema.String,
});
export type Checkout = typeof Checkout.Type;

/** Folders in which a child may not write, but for the worktree that it works in. */
export const Fence = Schema.Struct({ closed: Schema.Array(Schema.String), worktree: Schema.String });
export type Fence = typeof Fence.Type;

export const BRIEF_ENTRY = "subagent_brief";

/**
 * What a child must know about itself. It is the entry of its transcript just before its task, so it reaches
 * both runners the same way, never crosses a command line, and is still there to continue from after a restart.
 */
export const Brief = Schema.Struct({
  version: Schema.Literal(1),
  options: SpawnOptions,
  instructions: Schema.String,
  shell: ShellLimit,
  maxTurns: Schema.NullOr(Schema.Int),
  /** How many levels of subagents it may start below itself. */
  levels: Schema.Int,
  trusted: Schema.Boolean,
  checkout: Schema.NullOr(Checkout),
  // These three also bind every subagent below it.
  fence: Schema.NullOr(Fence),
  extensions: Schema.Array(Schema.String),
  maxCostUsd: Schema.NullOr(Schema.Finite),
});
export type Brief = typeof Brief.Type;

/** A request with every choice made and checked. */
export interface Plan {
  readonly facts: Facts;
  readonly brief: Brief;
  readonly task: string;
  /** The conversation that it starts from: the parent's for a fork, or an earlier run's. */
  readonly history: ReadonlyArray<Message>;
  readonly maxConcurrent: number;
  readonly startupTimeoutMs: number;
  readonly runTimeoutMs: number;
  /** Where the plan differs from what was asked for. */
  readonly notes: ReadonlyArray<string>;
}

export const workingFolder = (plan: Plan): string => plan.brief.checkout?.cwd ?? plan.facts.cwd;
