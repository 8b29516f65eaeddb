// The user's Pi's end of a child's link: it runs the user's guards and tools for that child.
import { cleanupSessionResources, type SimpleStreamOptions } from "@earendil-works/pi-ai";
import type {
  AgentSession,
  ExtensionContext,
  ExtensionRunner,
  SessionBoundaryDraft,
  ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import type { RateLimits } from "../../services/rate-limits.ts";
import { SUBMIT_TOOL } from "../../services/rules/outcome.ts";
import { isWebTool, PI_TOOLS, SUBAGENT_TOOLS, withinCeiling } from "../../services/rules/parent-tools.ts";
import type { Observer } from "../../services/runner.ts";
import { REFUSALS } from "../../services/wording/child.ts";
import { Pi } from "../pi.ts";
import { runnerFor, silentUi } from "../pi-internals/handlers.ts";
import { asParent, type Borrower, onBehalfOf, redirectBorrowedCalls } from "../pi-internals/redirect.ts";
import { lentExtensions, serversConnected, toolsOf } from "./extensions.ts";
import type { ParentLink, ToolDeclaration } from "./link.ts";
import { questionUi } from "./question-ui.ts";
import { aimAtChildFolder } from "./replaced-tools.ts";
import { makeRequest } from "./requests.ts";

export interface Loan {
  readonly session: AgentSession;
  readonly excluded: ReadonlyArray<string>;
  readonly observer: Observer;
  /** The variables by which the child's commands are found when it ends. */
  env(): Readonly<Record<string, string>>;
}

/** A child has no codemode to reach an MCP tool through, so it is shown each of its tools directly. */
function declarationOf(definition: ToolDefinition): ToolDeclaration {
  const { execute, exposure, defaultActive, prepareLoadout, directCallError, renderCall, renderResult, ...rest } =
    definition;
  return rest;
}

/** A copy of a context with some members changed. The others stay live, as Pi's getters are. */
const withMembers = <C extends ExtensionContext>(ctx: C, members: Partial<ExtensionContext>): C =>
  Object.defineProperties(
    {},
    { ...Object.getOwnPropertyDescriptors(ctx), ...Object.getOwnPropertyDescriptors(members) },
  ) as C;

export const lend = Effect.fnUntraced(function* (
  loan: Loan,
): Effect.fn.Return<ParentLink, never, Pi | RateLimits | Scope.Scope> {
  const { session, excluded, observer } = loan;
  const { lease, cwd, mode, hasUI } = yield* Pi;
  const run = yield* FiberSet.makeRuntimePromise<RateLimits>();
  const redirected = new Map<string, SessionBoundaryDraft[]>();
  const connections = new Set<string>();
  let ended = false;
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      ended = true;
      redirected.clear();
      for (const sessionId of connections) cleanupSessionResources(sessionId);
    }),
  );

  /** Runs borrowed code with the child's `ctx`. Its questions are withdrawn when `until` aborts. */
  function borrow<C extends ExtensionContext, A>(ctx: C, until: AbortSignal | undefined, call: (ctx: C) => A): A {
    const sessionId = ctx.sessionManager.getSessionId();
    const keep = (draft: SessionBoundaryDraft): void => {
      if (!ended) redirected.set(sessionId, [...(redirected.get(sessionId) ?? []), draft]);
    };
    const ui = questionUi(silentUi(session), (question, withdrawn) => {
      const signal = AbortSignal.any([until, withdrawn, ctx.signal].filter((one) => one !== undefined));
      return asParent(() => run(observer.ask(question), { signal })).catch(() => undefined);
    });
    const borrower: Borrower = {
      ui,
      message: (customType, content) =>
        keep({ type: "custom_message", customType, content: content as string, display: true }),
      entry: (customType, data) => keep({ type: "custom", customType, data }),
      hasEnded: () => ended,
    };
    redirectBorrowedCalls(session);
    return onBehalfOf(borrower, () => call(withMembers(ctx, { ui, mode, hasUI })));
  }

  const listensTo = (...hooks: string[]): boolean =>
    lentExtensions(session, excluded).some(({ handlers }) => hooks.some((hook) => handlers.has(hook)));

  /** What a reload overtook is judged again by the new guards, which also ask their own questions again. */
  async function guard<A>(
    hooks: string[],
    ctx: ExtensionContext,
    emit: (runner: ExtensionRunner) => Promise<A>,
  ): Promise<A | undefined> {
    for (;;) {
      const replaced = await lease.acquire();
      if (!listensTo(...hooks)) return undefined;
      try {
        const result = await borrow(ctx, replaced, (given) =>
          emit(runnerFor(session, lentExtensions(session, excluded), given)),
        );
        if (!replaced.aborted) return result;
      } catch (error) {
        if (!replaced.aborted) throw error;
      }
    }
  }

  async function definitionOf(name: string): Promise<ToolDefinition> {
    await lease.acquire();
    if (!session.getToolDefinition(name)) await serversConnected(session);
    const definition = session.getToolDefinition(name);
    if (!definition) throw new Error(`The user's Pi no longer has the tool ${name}.`);
    return definition;
  }

  async function isAllowed(tool: string): Promise<boolean> {
    if (tool === "subagent_apply") return (await isAllowed("edit")) || isAllowed("write");
    if (tool === SUBMIT_TOOL || SUBAGENT_TOOLS.includes(tool)) return true;
    await lease.acquire();
    if (!PI_TOOLS.includes(tool) && !session.getToolDefinition(tool)) await serversConnected(session);
    return withinCeiling(tool, toolsOf(session, excluded));
  }

  return {
    declarations: (tools) => Promise.all(tools.map((name) => definitionOf(name).then(declarationOf))),

    listensTo: (what) => lease.acquire().then(() => listensTo(what, `${what}_with_system`)),

    async guardCall(event, ctx) {
      const refusal = { block: true, reason: REFUSALS.aboveCeiling(event.toolName), input: event.input };
      if (!(await isAllowed(event.toolName))) return refusal;
      const verdict = await guard(["tool_call"], ctx, async (runner) => {
        const copy = structuredClone(event);
        return { ...(await runner.emitToolCall(copy)), input: copy.input };
      });
      if (!verdict) return { input: event.input };
      // The user may have switched the tool off while a guard was asking.
      return verdict.block || (await isAllowed(event.toolName)) ? verdict : refusal;
    },

    guardResult: (event, ctx) => guard(["tool_result"], ctx, (runner) => runner.emitToolResult(event)),

    guardContext: async (messages, ctx) =>
      (await guard(["context", "context_with_system"], ctx, (runner) => runner.emitContext(messages))) ?? messages,

    async execute(call, ctx) {
      const tool = await definitionOf(call.name);
      const aimed = await aimAtChildFolder(call, { parent: cwd, child: ctx.cwd }, loan.env);
      // With a human at hand, a web tool may open a browser for them to pick results in.
      const members = { cwd: aimed.cwd, ...(isWebTool(call.name) && { hasUI: false }) };
      const running = borrow(ctx, undefined, async (given) =>
        tool.execute(
          call.id,
          aimed.input,
          call.signal,
          (partial) => asParent(() => call.onUpdate(partial)),
          withMembers(given, members),
        ),
      );
      return PI_TOOLS.includes(call.name) ? running : lease.protect(running);
    },

    async request(request, ctx) {
      const { options, cacheKey } = request;
      const ownId = ctx.sessionManager.getSessionId();
      // Compaction has another id. Pi runs only the header hook for it.
      const isTurn = options.sessionId === ownId;
      connections.add(ownId);
      const guarded: SimpleStreamOptions & { transformHeaders?(headers: never): unknown } = {
        ...options,
        async transformHeaders(given) {
          const headers = (await (options as typeof guarded).transformHeaders?.(given)) as typeof given | undefined;
          const emit = (runner: ExtensionRunner): Promise<unknown> =>
            runner.emitBeforeProviderHeaders(headers ?? given);
          return (await guard(["before_provider_headers"], ctx, emit)) ?? headers ?? given;
        },
      };
      if (isTurn) {
        guarded.onPayload = async (given, model) => {
          const payload = (await options.onPayload?.(given, model)) ?? given;
          return (
            (await guard(["before_provider_request"], ctx, (runner) => runner.emitBeforeProviderRequest(payload))) ??
            payload
          );
        };
      }
      // The session id is the cache key, but it also keys a socket and a server-side thread, which stay the owner's.
      if (isTurn && cacheKey)
        Object.assign(guarded, { sessionId: cacheKey, disableContinuation: true, transport: "sse" });
      // A reload takes the providers of extensions away for a moment.
      await lease.acquire();
      await asParent(() => run(makeRequest(session.modelRuntime, { ...request, options: guarded }, observer)));
    },

    route: (...args) => lease.acquire().then(() => session.modelRuntime.resolveModel(...args)),

    async takeRedirected(sessionId) {
      const drafts = redirected.get(sessionId) ?? [];
      redirected.delete(sessionId);
      return drafts;
    },
  };
});
