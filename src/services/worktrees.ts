import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { ChildError, Refusal } from "./schemas/errors.ts";
import type { Checkout } from "./schemas/plan.ts";
import type { Progress, Subagent } from "./schemas/record.ts";

export class Worktrees extends Context.Service<
  Worktrees,
  {
    /** Chooses a worktree of `revision` for a folder, and makes nothing yet. */
    locate(
      cwd: string,
      revision: string,
    ): Effect.Effect<{ readonly checkout: Checkout; readonly dirty: boolean }, Refusal>;
    /** Makes the worktree. Closing the scope commits its changes to a branch, and only then removes it. */
    open(
      record: Subagent,
      checkout: Checkout,
      report: (progress: Partial<Progress>) => Effect.Effect<void>,
    ): Effect.Effect<void, ChildError, Scope.Scope>;
    exists(path: string): Effect.Effect<boolean>;
  }
>()("subagent-inbox/Worktrees") {}
