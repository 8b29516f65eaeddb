import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { LentExtension } from "../rules/plan/extensions.ts";
import type { ParentTools } from "../rules/plan/parent-tools.ts";
import type { Observer } from "../runner.ts";
import type { ChildError, Refusal } from "../schemas/errors.ts";
import type { Copy, ParentLink } from "./parent-link.ts";

/** What the user's extensions can give a child now. */
interface Lendable {
  readonly tools: ParentTools;
  readonly extensions: ReadonlyArray<LentExtension>;
  /** The paths of those that `excludeExtensions` keeps from children. */
  leftOut(): ReadonlyArray<string>;
}

export interface Loan {
  /** The `excludeExtensions` setting. */
  readonly excluded: ReadonlyArray<string>;
  readonly maxCostUsd: number | null;
  readonly observer: Observer;
  readonly worktree: Copy | null;
  /** The variables by which the child's commands are found when it ends. */
  env(): Readonly<Record<string, string>>;
}

/** Lets children use the guards, tools and providers of the user's Pi. */
export class Lending extends Context.Service<
  Lending,
  {
    /** The tools as they are now, without checking that they can be lent. */
    tools(excluded: ReadonlyArray<string>): Effect.Effect<ParentTools>;
    /** Refuses if there are guards that could not be made to bind a child. */
    inspect(excluded: ReadonlyArray<string>): Effect.Effect<Lendable, Refusal>;
    /** The tools of an MCP server register when it has connected. One that hangs is waited for once, not by each child. */
    readonly awaitServers: Effect.Effect<void>;
    /** Notices, until the next reload, what the user teaches the running extensions. */
    readonly watchExtensions: Effect.Effect<void>;
    /** Opens a link for one child, until the scope closes. A session that is itself a child passes on its own link. */
    lend(loan: Loan): Effect.Effect<ParentLink, ChildError, Scope.Scope>;
  }
>()("subagent-inbox/Lending") {}
