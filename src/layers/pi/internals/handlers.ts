// Runs handlers for a child: those of the user's running extensions, and those of its own instances of them. Relies on
// the shape of Pi's `Extension`, and on an `ExtensionRunner` taking the `ctx` for its handlers from `createContext`.
import {
  type AgentSession,
  createExtensionRuntime,
  type Extension,
  type ExtensionContext,
  type ExtensionError,
  ExtensionRunner,
  type ExtensionUIContext,
  type ModelRegistry,
} from "@earendil-works/pi-coding-agent";

export const loadedExtensions = (session: AgentSession): Extension[] =>
  session.resourceLoader.getExtensions().extensions;

export type Dispatcher = Pick<
  ExtensionRunner,
  | "emit"
  | "emitToolCall"
  | "emitToolResult"
  | "emitContext"
  | "emitBeforeProviderRequest"
  | "emitBeforeProviderHeaders"
  | "getUIContext"
>;

export type Hooks = Pick<Extension, "path" | "handlers">;
export type Handler = NonNullable<ReturnType<Hooks["handlers"]["get"]>>[number];

/** Pi's own dispatch, so that handlers chain, block and fail for a child exactly as they do for the parent. */
export function runnerFor(
  extensions: ReadonlyArray<Hooks>,
  ctx: ExtensionContext,
  onError: (error: ExtensionError) => void = () => {},
): Dispatcher {
  // The runner needs a folder, a session and models only to make a `ctx`.
  const runner = new ExtensionRunner(extensions as Extension[], createExtensionRuntime(), "", {} as never, {} as never);
  runner.createContext = () => ctx;
  runner.onError(onError);
  return runner;
}

/** A stand-in for a runner, on which to call an `emit` method so that each handler of `hooks` runs inside `wrap`. */
export function withWrappedHandlers(
  runner: ExtensionRunner,
  hooks: ReadonlyArray<string>,
  wrap: (handler: Handler, extension: Extension) => Handler,
): ExtensionRunner {
  const extensions: unknown = Reflect.get(runner, "extensions");
  if (!Array.isArray(extensions)) return runner;
  const wrapped = extensions.map((extension: Extension) => {
    const handlers = new Map(extension.handlers);
    for (const hook of hooks) handlers.set(hook, handlers.get(hook)?.map((handler) => wrap(handler, extension)) ?? []);
    return { ...extension, handlers };
  });
  return Object.assign(Object.create(runner), { extensions: wrapped, createContext: () => runner.createContext() });
}

/** Shows the user an extension's error, as Pi does with those in the user's own session. */
export const reportError = (session: AgentSession, error: ExtensionError): void =>
  session.extensionRunner.emitError(error);

export const flagValues = (session: AgentSession): Record<string, boolean | string> =>
  Object.fromEntries(session.extensionRunner.getFlagValues());

/** Pi's user interface that shows nothing and declines every question. */
export const silentUi = (): ExtensionUIContext => runnerFor([], {} as ExtensionContext).getUIContext();

/** Tries the whole mechanism on a made-up guard. It fails on a Pi whose internals have changed. */
export async function canRunHandlers(session: AgentSession): Promise<boolean> {
  try {
    const [model] = loadedExtensions(session);
    if (!(model?.handlers instanceof Map && model.tools instanceof Map)) return false;
    const ctx = {} as ExtensionContext;
    const guard = async (_event: unknown, given: unknown): Promise<unknown> => ({ block: given === ctx });
    const runner = runnerFor([{ ...model, handlers: new Map([["tool_call", [guard]]]) }], ctx);
    const verdict = await runner.emitToolCall({ type: "tool_call", toolName: "probe", toolCallId: "probe", input: {} });
    return verdict?.block === true && loadedExtensions(session).length === extensionPaths(session).length;
  } catch {
    return false;
  }
}

export const modelRegistryOf = (session: AgentSession): ModelRegistry => session.extensionRunner.getModelRegistry();

export const extensionPaths = (session: AgentSession): string[] => session.extensionRunner.getExtensionPaths();

/** An object that stands for the extensions as they are loaded now. A reload makes a new one. */
export const currentLoading = (session: AgentSession): object => session.extensionRunner;
