// A child's own instances of the user's extensions that follow a conversation. Each is given this package's `pi` in
// the child, less what stays with the user's running instance and what the child's plan has decided.

import { AsyncLocalStorage } from "node:async_hooks";
import type {
  ExtensionAPI,
  ExtensionContext,
  SessionStartEvent,
  ToolCallEvent,
  ToolDefinition,
  ToolResultEvent,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import { withMembers } from "../../layers/pi/internals/contexts.ts";
import { importAnew } from "../../layers/pi/internals/fresh-import.ts";
import { type Dispatcher, type Handler, type Hooks, runnerFor, silentUi } from "../../layers/pi/internals/handlers.ts";
import { holdingsOf } from "../../layers/system/hook-memory.ts";
import { isMcpTool, viewAsParent } from "../../layers/system/parent-view.ts";
import { SHARED_HOOKS, TEXT_HOOKS } from "../../services/rules/plan/extensions.ts";
import { isIndirect, PI_TOOLS } from "../../services/rules/plan/parent-tools.ts";
import { messageOf } from "../../services/schemas/errors.ts";
import type { Message } from "../../services/schemas/transcript.ts";
import type { ChildEnvironment } from "../../services/support/child-code.ts";
import type { Pass, Surroundings } from "../../services/support/parent-link.ts";

/** The hooks that this package runs itself, because their place among its own steps matters. */
export interface Instances {
  start(event: SessionStartEvent, ctx: ExtensionContext): Promise<void>;
  /** Shows them a call that the user's guards have passed. Redactors mark a call here, and clean its result later. */
  seeCall(event: ToolCallEvent, ctx: ExtensionContext): Promise<unknown>;
  changeResult(event: ToolResultEvent, ctx: ExtensionContext): Promise<ToolResultEventResult | undefined>;
  changeContext(messages: Message[], ctx: ExtensionContext): Promise<Message[]>;
  readonly notHeld: NonNullable<Pass["notHeld"]>;
  /** The ids of the calls of their tools that are under way. */
  readonly running: ReadonlySet<string>;
}

export const NO_INSTANCES: Instances = {
  start: async () => {},
  seeCall: async () => {},
  changeResult: async () => undefined,
  changeContext: async (messages) => messages,
  notHeld: async () => [],
  running: new Set(),
};

const RUN_BY_US = ["session_start", "tool_call", ...TEXT_HOOKS];
/** Only these may ask the human. A question such as "What next?" at the end of a run would hold the child up. */
const MAY_ASK = TEXT_HOOKS;

/** The extension's own handler inside each of ours. */
const inside = new WeakMap<Handler, Handler>();
const seeingCall = new AsyncLocalStorage<true>();
const ignore = (): void => {};

/** The running instance has already judged the call, asked about it and said what it had to say. */
const silently =
  (handler: Handler): Handler =>
  async (event, ctx) => {
    try {
      const quiet = withMembers(ctx as ExtensionContext, { abort: ignore, shutdown: ignore });
      await seeingCall.run(true, () => handler(structuredClone(event), quiet));
    } catch {
      // To throw is a guard's other way to block.
    }
  };

/** Hooks get the project's folder as `cwd`, where their settings are. So a call from elsewhere spells its paths out. */
const spelledOut = async <I>(tool: { readonly name: string }, input: I, parent: string, child: string): Promise<I> =>
  (await viewAsParent(tool, input as Record<string, unknown>, { parent, child, copies: [] })).input as I;

function apiFor(
  pi: ExtensionAPI,
  { handlers }: Hooks,
  { folder, trusted, flags }: Surroundings,
  granted: ReadonlyArray<string>,
  running: Set<string>,
): ExtensionAPI {
  const project = { cwd: folder, isProjectTrusted: () => trusted };
  let ended = false;
  pi.on("session_shutdown", () => {
    ended = true;
  });
  /** A timer of the instance may outlive the child, whose session would then start another run. */
  const isMuted = (): boolean => ended || seeingCall.getStore() === true;

  function on(hook: string, given: Handler): () => void {
    if (hook !== "tool_call" && SHARED_HOOKS.includes(hook)) return ignore;
    const handle = hook === "tool_call" ? silently(given) : given;
    const members = { ...project, ...(!MAY_ASK.includes(hook) && { hasUI: false, ui: silentUi() }) };
    const handler: Handler = (event, ctx) => handle(event, withMembers(ctx as ExtensionContext, members));
    if (!RUN_BY_US.includes(hook)) return (pi.on as typeof on)(hook, handler);
    inside.set(handler, given);
    handlers.set(hook, [...(handlers.get(hook) ?? []), handler]);
    return () => void handlers.set(hook, handlers.get(hook)?.filter((other) => other !== handler) ?? []);
  }

  function registerTool(tool: ToolDefinition): void {
    if (PI_TOOLS.includes(tool.name)) return;
    // A child has no codemode to reach its tools through. Any other tool is there only for those to call.
    const isGranted = granted.includes(tool.name);
    pi.registerTool({
      ...tool,
      ...(isGranted && isIndirect(tool) && { exposure: "direct" }),
      ...(!isGranted && tool.exposure !== "hidden" && { exposure: "deferred" }),
      async execute(id, input, signal, onUpdate, ctx) {
        const given = isMcpTool(tool) ? withMembers(ctx, project) : ctx;
        running.add(id);
        try {
          return await tool.execute(id, await spelledOut(tool, input, folder, ctx.cwd), signal, onUpdate, given);
        } finally {
          running.delete(id);
        }
      },
    });
  }

  return {
    ...pi,
    on: on as ExtensionAPI["on"],
    registerTool: registerTool as ExtensionAPI["registerTool"],
    getFlag: (name) => flags[name],
    sendMessage: (...args) => (isMuted() ? undefined : pi.sendMessage(...args)),
    sendUserMessage: (...args) => (isMuted() ? undefined : pi.sendUserMessage(...args)),
    setModel: async () => false,
    setThinkingLevel: ignore,
    setActiveTools: ignore,
    registerFlag: ignore,
    registerProvider: ignore,
    unregisterProvider: ignore,
    registerVirtualModel: ignore,
    unregisterVirtualModel: ignore,
    registerMcpServer: ignore,
  };
}

/** Most suspects are constants, so an instance is read again only for one that it has never held. */
function compareMemory(all: ReadonlyArray<Hooks>): Instances["notHeld"] {
  const held = new Map<string, Set<string>>();
  return async (path, suspects) => {
    const known = held.getOrInsertComputed(path, () => new Set());
    const instance = all.find((one) => one.path === path);
    if (!instance || suspects.every((one) => known.has(one))) return [];
    const hooks = TEXT_HOOKS.flatMap((hook) => instance.handlers.get(hook) ?? []);
    for (const one of holdingsOf(hooks.map((hook) => inside.get(hook))).held) known.add(String(one));
    return suspects.filter((one) => !known.has(one));
  };
}

/** Throws if one cannot be loaded, because it may be what keeps a secret from the child's model. */
export async function loadInstances(
  pi: ExtensionAPI,
  environment: ChildEnvironment,
  entry: string,
): Promise<Instances> {
  const { config, link } = environment;
  if (!config.instances?.length) return NO_INSTANCES;
  const surroundings = await link.surroundings();
  const all = config.instances.map((path): Hooks => ({ path, handlers: new Map() }));
  const running = new Set<string>();
  for (const hooks of all) {
    try {
      await (await importAnew(hooks.path, entry))(apiFor(pi, hooks, surroundings, config.tools, running));
    } catch (cause) {
      throw new Error(`Its own instance of ${hooks.path} did not load: ${messageOf(cause)}`, { cause });
    }
  }
  const run = (ctx: ExtensionContext): Dispatcher =>
    runnerFor(all, ctx, (error) => void link.reportError(error).catch(ignore));
  const shown = async <E extends ToolCallEvent | ToolResultEvent>(event: E, { cwd }: ExtensionContext): Promise<E> => ({
    ...event,
    input: await spelledOut({ name: event.toolName }, event.input, surroundings.folder, cwd),
  });
  return {
    start: (event, ctx) => run(ctx).emit(event),
    seeCall: async (event, ctx) => run(ctx).emitToolCall(await shown(event, ctx)),
    changeResult: async (event, ctx) => run(ctx).emitToolResult(await shown(event, ctx)),
    changeContext: (messages, ctx) => run(ctx).emitContext(messages),
    notHeld: compareMemory(all),
    running,
  };
}
