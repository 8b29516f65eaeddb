import type { AgentSession } from "@earendil-works/pi-coding-agent";
import * as Cache from "effect/Cache";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Equal from "effect/Equal";
import * as Layer from "effect/Layer";
import { attempt, childError, refuse } from "../../services/schemas/errors.ts";
import { Holds } from "../../services/support/holds.ts";
import { Lease } from "../../services/support/lease.ts";
import { Lending } from "../../services/support/lending.ts";
import { Lineage } from "../../services/support/lineage.ts";
import type { Copy, ParentLink } from "../../services/support/parent-link.ts";
import { PiSession } from "../../services/support/pi-session.ts";
import { Port } from "../../services/support/port.ts";
import { canRunHandlers, currentLoading, extensionPaths } from "../pi/internals/handlers.ts";
import { redirectBorrowedCalls } from "../pi/internals/redirect.ts";
import { awaitServer } from "../system/mcp-servers.ts";
import { withBudget } from "./budget.ts";
import { watchExtensions } from "./drift.ts";
import { describeExtensions, isBuiltIn, lentExtensions, toolsOf } from "./extensions.ts";
import { openLink } from "./link.ts";
import { readAnswers } from "./redactor-answers.ts";
import { watchSecrets } from "./secrets.ts";

const MOST_SERVERS = 256;

const CANNOT_BORROW =
  "This version of Pi has changed the internals through which your extensions guard subagents, and no subagent runs " +
  'unguarded. Update pi-subagent-inbox, or set "excludeExtensions": ["*"] to run subagents without your extensions.';

const fromWorktree = (link: ParentLink, { path, root }: Copy): ParentLink => ({
  ...link,
  surroundings: (inner = []) => link.surroundings([...inner, { path, root }]),
  guardCall: (event, ctx, inner = []) => link.guardCall(event, ctx, [...inner, { path, root }]),
  checkResult: (result, ctx, inner = []) => link.checkResult(result, ctx, [...inner, { path, root }]),
  execute: (call, ctx, inner = []) => link.execute(call, ctx, [...inner, { path, root }]),
});

export const LendingLive = Layer.effect(
  Lending,
  Effect.gen(function* () {
    const { agentSession } = yield* PiSession;
    const { asChild } = yield* Lineage;
    const port = yield* Port;
    const lease = yield* Lease;
    // Only these, because the whole context would also replace the child's scope with this layer's.
    const services = Context.pick(PiSession, Lease, Holds)(yield* Effect.context<PiSession | Lease | Holds>());
    const connections = yield* Cache.make({ lookup: awaitServer, capacity: MOST_SERVERS });
    /** The loadings of the user's extensions for which lending is known to work. */
    const probed = new WeakSet<object>();

    const canLend = Effect.fnUntraced(function* (session: AgentSession) {
      if (probed.has(currentLoading(session))) return true;
      if (!(yield* Effect.promise(() => canRunHandlers(session)))) return false;
      const works = yield* Effect.isSuccess(Effect.try(() => redirectBorrowedCalls(session)));
      if (works) probed.add(currentLoading(session));
      return works;
    });

    /** Succeeds if the user's guards can be made to bind a child, or if there is nothing that could guard. */
    const requireLending = Effect.fnUntraced(function* (excluded: ReadonlyArray<string>) {
      const session = yield* agentSession;
      if (yield* canLend(session)) return { session, excluded };
      const others = extensionPaths(session).filter((path) => !isBuiltIn(path)).length - 1;
      return others > 0 && !excluded.includes("*") ? yield* refuse(CANNOT_BORROW) : { session, excluded: ["*"] };
    });

    const awaitServers = Effect.gen(function* () {
      const pending = yield* port.use(
        ({ api }) => api.getPendingNamespaces(),
        () => [],
      );
      // Effect compares keys by their fields, and a promise has none.
      yield* Effect.forEach(pending, ({ ready }) => Cache.get(connections, Equal.byReferenceUnsafe(ready)), {
        concurrency: "unbounded",
      });
    });

    return Lending.of({
      awaitServers,
      watchExtensions: Effect.ignore(
        Effect.map(agentSession, (session) => {
          watchExtensions(session);
          watchSecrets(session);
        }),
      ),
      tools: (excluded) =>
        Effect.match(agentSession, { onSuccess: (session) => toolsOf(session, excluded), onFailure: () => new Map() }),
      inspect: Effect.fnUntraced(function* (unwanted) {
        const { session, excluded } = yield* requireLending(unwanted);
        const extensions = asChild
          ? yield* Effect.mapError(attempt(asChild.link.extensions), ({ message }) => refuse(message))
          : describeExtensions(session, excluded);
        const leftOut = (): string[] =>
          lentExtensions(session, [])
            .map(({ path }) => path)
            .filter((path) => !extensions.some((lent) => lent.path === path));
        return { tools: toolsOf(session, excluded, extensions), extensions, leftOut };
      }),
      lend: Effect.fnUntraced(function* (loan) {
        yield* lease.awaitReady;
        const checked = yield* Effect.mapError(requireLending(loan.excluded), childError);
        // Later, a child could only withhold what it has read, without saying why.
        yield* readAnswers;
        const link =
          asChild?.link ?? (yield* Effect.provide(openLink({ ...loan, ...checked, awaitServers }), services));
        return withBudget(loan.worktree ? fromWorktree(link, loan.worktree) : link, loan.maxCostUsd);
      }),
    });
  }),
);
