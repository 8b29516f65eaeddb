// The user's Pi's end of a child's link. Pi calls a child's hooks with promises, so effects become promises here.

import { cleanupSessionResources, type SimpleStreamOptions } from "@earendil-works/pi-ai";
import type {
  AgentSession,
  ExtensionContext,
  ExtensionToolContext,
  ToolCallEvent,
  ToolDefinition,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import { CONTEXT_HOOKS } from "../../services/rules/plan/extensions.ts";
import { isWebTool, PI_TOOLS, SUBAGENT_TOOLS, withinCeiling } from "../../services/rules/plan/parent-tools.ts";
import { ChildError } from "../../services/schemas/errors.ts";
import type { Holds } from "../../services/support/holds.ts";
import { Lease } from "../../services/support/lease.ts";
import type { Loan } from "../../services/support/lending.ts";
import type { Copy, ModelRequest, ParentLink, ToolCall, ToolDeclaration } from "../../services/support/parent-link.ts";
import { PiSession } from "../../services/support/pi-session.ts";
import { REFUSALS } from "../../services/wording/child.ts";
import { withMembers } from "../pi/internals/contexts.ts";
import { type Dispatcher, flagValues, reportError } from "../pi/internals/handlers.ts";
import { asParent } from "../pi/internals/redirect.ts";
import { inWorktree, viewAsParent } from "../system/parent-view.ts";
import { withCurrentEntries } from "../system/stored-entries.ts";
import { startBorrowing } from "./borrowing.ts";
import { describeExtensions, lentExtensions, toolsOf } from "./extensions.ts";
import { noteCall } from "./known-terms.ts";
import { type Check, chooseRedactors, namesUncopiedFile } from "./redactors.ts";
import { aimAtChildFolder } from "./replaced-tools.ts";
import { makeRequest } from "./requests.ts";

interface CheckedLoan extends Loan {
  readonly session: AgentSession;
  readonly awaitServers: Effect.Effect<void>;
}

/** Pi passes this option to providers, but leaves it out of the type. */
type Options = SimpleStreamOptions & { transformHeaders?(headers: never): unknown };

/** A child has no codemode to reach an MCP tool through, so it is shown each of its tools directly. */
function declarationOf(definition: ToolDefinition): ToolDeclaration {
  const { execute, exposure, defaultActive, prepareLoadout, directCallError, renderCall, renderResult, ...rest } =
    definition;
  return { ...rest, preparesArguments: rest.prepareArguments !== undefined };
}

export const openLink = Effect.fnUntraced(function* (
  loan: CheckedLoan,
): Effect.fn.Return<ParentLink, never, PiSession | Lease | Holds | Scope.Scope> {
  const { session, excluded, observer, awaitServers } = loan;
  const { cwd } = yield* PiSession;
  const lease = yield* Lease;
  const borrowing = yield* startBorrowing(session, loan);
  const runPromise = yield* FiberSet.makeRuntimePromise<Holds>();
  const toPromise = <A>(effect: Effect.Effect<A, ChildError, Holds>): Promise<A> => asParent(() => runPromise(effect));
  const connections = new Set<string>();
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      for (const sessionId of connections) cleanupSessionResources(sessionId);
    }),
  );

  const definitionOf = Effect.fnUntraced(function* (name: string) {
    yield* lease.awaitReady;
    if (!session.getToolDefinition(name)) yield* awaitServers;
    return (
      session.getToolDefinition(name) ??
      (yield* new ChildError({ message: `The user's Pi no longer has the tool ${name}.` }))
    );
  });

  const isAllowed = Effect.fnUntraced(function* ({ toolName: tool, parentToolCallId }: ToolCallEvent) {
    const needed = tool === "subagent_apply" ? ["edit", "write"] : [tool];
    if (needed.some((name) => SUBAGENT_TOOLS.includes(name))) return true;
    yield* lease.awaitReady;
    if (needed.some((name) => !PI_TOOLS.includes(name) && !session.getToolDefinition(name))) yield* awaitServers;
    const tools = toolsOf(session, excluded);
    // The tool that makes this call was allowed, and could make it in the user's Pi too.
    if (parentToolCallId && tools.get(tool)?.indirect) return true;
    return needed.some((name) => withinCeiling(name, tools));
  });

  const guardCall = Effect.fnUntraced(function* (
    event: ToolCallEvent,
    ctx: ExtensionContext,
    copies: ReadonlyArray<Copy>,
  ) {
    const refusal = { block: true, reason: REFUSALS.aboveCeiling(event.toolName), input: event.input };
    if (!(yield* isAllowed(event))) return refusal;
    const verdict = yield* borrowing.guard("tool_call", withMembers(ctx, { cwd }), async (guards) => {
      const tool = session.getToolDefinition(event.toolName) ?? { name: event.toolName };
      const view = await viewAsParent(tool, { ...event.input }, { parent: cwd, child: ctx.cwd, copies });
      const shown = structuredClone({ ...event, input: view.input });
      noteCall(lentExtensions(session, excluded), shown);
      const result = await guards.emitToolCall(shown as ToolCallEvent);
      return { ...result, input: view.carryOver(shown.input) };
    });
    if (!verdict) return { input: event.input };
    // The user may have switched the tool off while a guard was asking.
    return verdict.block || (yield* isAllowed(event)) ? verdict : refusal;
  });

  const redact = Effect.fnUntraced(function* <A>(check: Check<A>, given: ExtensionContext) {
    yield* lease.awaitReady;
    const ctx = withMembers(given, { cwd, sessionManager: withCurrentEntries(given.sessionManager, session) });
    return yield* borrowing.guard(check.hooks, ctx, check.emit, yield* chooseRedactors(session, loan, check, ctx));
  });

  const checkResult: ParentLink["checkResult"] = (
    { event, original = event, instances: all, ...pass },
    ctx,
    copies = [],
  ) => {
    const instances = all && namesUncopiedFile(event.input, copies) ? [] : all;
    const emit = async (redactors: Dispatcher, isOriginal = false): Promise<ToolResultEventResult> => {
      const shown = isOriginal ? original : event;
      // A hook may go on to change the file, so it gets the real path and not that of the user's copy.
      const folders = { parent: cwd, child: ctx.cwd, copies: [] };
      const { input } = await viewAsParent({ name: event.toolName }, event.input, folders);
      // A hook may edit the result in place and return nothing, which a child in another process would not see.
      return (await redactors.emitToolResult({ ...shown, input } as typeof event)) ?? shown;
    };
    const sent = ({ content = [] }: ToolResultEventResult): ReadonlyArray<unknown> => content;
    return toPromise(redact({ ...pass, hooks: ["tool_result"], instances, emit, sent }, ctx));
  };

  const checkContext: ParentLink["checkContext"] = ({ messages, ...pass }, ctx) => {
    const fetched = new Map<boolean, ReturnType<typeof messages>>();
    const emit = async (redactors: Dispatcher, isOriginal = false): ReturnType<typeof messages> =>
      redactors.emitContext(await fetched.getOrInsertComputed(isOriginal, messages));
    return toPromise(redact({ ...pass, hooks: CONTEXT_HOOKS, emit, sent: (all) => all }, ctx));
  };

  const execute = Effect.fnUntraced(function* (call: ToolCall, ctx: ExtensionToolContext, copies: ReadonlyArray<Copy>) {
    const tool = yield* definitionOf(call.name);
    const aimed = yield* aimAtChildFolder(call, { parent: cwd, child: ctx.cwd, copies }, loan.env);
    // With a human at hand, a web tool may open a browser for them to pick results in.
    const members = { cwd: aimed.cwd, ...(isWebTool(call.name) && { hasUI: false }) };
    const onUpdate: ToolCall["onUpdate"] = (partial) => asParent(() => call.onUpdate(partial));
    const running = borrowing.run(ctx, async (given) =>
      tool.execute(call.id, aimed.input, call.signal, onUpdate, withMembers(given, members)),
    );
    return yield* PI_TOOLS.includes(call.name) ? running : lease.delayReloadFor(running);
  });

  /** The child's own hooks go over a request first, and then the user's. */
  function withProviderHooks(options: Options, ctx: ExtensionContext, isTurn: boolean): Options {
    const transformHeaders: Options["transformHeaders"] = async (given) => {
      const headers = ((await options.transformHeaders?.(given)) as typeof given | undefined) ?? given;
      const guarded = borrowing.guard("before_provider_headers", ctx, (guards) =>
        guards.emitBeforeProviderHeaders(headers),
      );
      return (await toPromise(guarded)) ?? headers;
    };
    const onPayload: Options["onPayload"] = async (given, model) => {
      const payload = (await options.onPayload?.(given, model)) ?? given;
      const guarded = borrowing.guard("before_provider_request", ctx, (guards) =>
        guards.emitBeforeProviderRequest(payload),
      );
      return (await toPromise(guarded)) ?? payload;
    };
    return { ...options, transformHeaders, ...(isTurn && { onPayload }) };
  }

  const request = Effect.fnUntraced(function* (asked: ModelRequest, ctx: ExtensionContext) {
    const ownId = ctx.sessionManager.getSessionId();
    // Compaction has another id. Pi runs only the header hook for it.
    const isTurn = asked.options.sessionId === ownId;
    connections.add(ownId);
    const options = withProviderHooks(asked.options, ctx, isTurn);
    // The session id is the cache key, but it also keys a socket and a server-side thread, which stay the owner's.
    if (isTurn && asked.cacheKey)
      Object.assign(options, { sessionId: asked.cacheKey, disableContinuation: true, transport: "sse" });
    // A reload takes the providers of extensions away for a moment.
    yield* lease.awaitReady;
    yield* makeRequest(session.modelRuntime, { ...asked, options }, observer);
  });

  return {
    declarations: (tools) => toPromise(Effect.forEach(tools, (name) => Effect.map(definitionOf(name), declarationOf))),
    prepareArguments: (tool, args) =>
      toPromise(definitionOf(tool)).then((definition) => definition.prepareArguments?.(args)),
    extensions: () => toPromise(Effect.map(lease.awaitReady, () => describeExtensions(session, excluded))),
    surroundings: (copies = []) =>
      toPromise(
        Effect.map(lease.awaitReady, () => ({
          folder: inWorktree(cwd, copies),
          trusted: session.settingsManager.isProjectTrusted(),
          flags: flagValues(session),
        })),
      ),
    reportError: async (error) => reportError(session, error),
    guardCall: (event, ctx, copies = []) => toPromise(guardCall(event, ctx, copies)),
    checkResult,
    checkContext,
    execute: (call, ctx, copies = []) => toPromise(execute(call, ctx, copies)),
    request: (asked, ctx) => toPromise(request(asked, ctx)),
    route: (...args) => toPromise(lease.awaitReady).then(() => session.modelRuntime.resolveModel(...args)),
    takeRedirected: async (sessionId) => borrowing.takeRedirected(sessionId),
  };
});
