// Pi has no event for a command or a shortcut of an extension. Relies on the session and the terminal asking the runner
// for those, and on each prompt and run going through its `emitInput` and `emitBeforeAgentStart`.
import {
  type AgentSession,
  type Extension,
  type ExtensionContext,
  ExtensionRunner,
  type ExtensionUIContext,
  type InputEventResult,
} from "@earendil-works/pi-coding-agent";
import { TEXT_HOOKS } from "../../../services/rules/plan/extensions.ts";
import { withMembers } from "./contexts.ts";
import { type Handler, withWrappedHandlers } from "./handlers.ts";
import { DIALOGS } from "./redirect.ts";

export interface UserWatcher {
  /** Surrounds a command, a shortcut or a dialog of the extension at `path`. */
  during<A>(path: string, action: () => A): Promise<Awaited<A>>;
  /** Surrounds the `input` hooks. */
  duringInput(text: string, hooks: () => Promise<InputEventResult>): Promise<InputEventResult>;
  beforeRun(): void;
}

/** A `ctx` whose dialogs open inside `around`. A handler may return before one is answered, or open one much later. */
function withDialogs<C extends ExtensionContext>(ctx: C, around: (open: () => unknown) => unknown): C {
  const get = (real: ExtensionUIContext, member: PropertyKey): unknown =>
    DIALOGS.some((name) => name === member)
      ? (...asked: unknown[]) => around(() => Reflect.apply(Reflect.get(real, member), real, asked))
      : Reflect.get(real, member);
  return withMembers(ctx, {
    get ui() {
      return new Proxy(ctx.ui, { get });
    },
  });
}

/** The paths of the extensions that have asked the user something from their `session_start`. */
export const askedAtStart = new Set<string>();
let isWatchingStarts = false;

function withWatchedStart(handler: Handler, { path, handlers }: Extension): Handler {
  if (!TEXT_HOOKS.some((hook) => handlers.has(hook))) return handler;
  const around = (open: () => unknown): unknown => askedAtStart.add(path) && open();
  return (event, ctx) => handler(event, withDialogs(ctx as ExtensionContext, around));
}

/** Call it while extensions load, since they may start before this one. */
export function watchStarts(): void {
  if (isWatchingStarts) return;
  isWatchingStarts = true;
  const { emit } = ExtensionRunner.prototype;
  ExtensionRunner.prototype.emit = function (this: ExtensionRunner, event) {
    const isStart = event.type === "session_start";
    return emit.call(isStart ? withWrappedHandlers(this, [event.type], withWatchedStart) : this, event);
  } as typeof emit;
}

/** Lasts until the next reload, which makes a new runner. */
export function watchUser({ extensionRunner: runner }: AgentSession, watcher: UserWatcher): void {
  function operate<C extends ExtensionContext>(
    path: string,
    ctx: C,
    handler: (ctx: C) => void | Promise<void>,
  ): Promise<void> {
    return watcher.during(path, () => handler(withDialogs(ctx, (open) => watcher.during(path, open))));
  }

  const { getCommand, getShortcuts, emitInput, emitBeforeAgentStart } = runner;
  runner.getCommand = (name) => {
    const command = getCommand.call(runner, name);
    if (!command) return undefined;
    const { path } = command.sourceInfo;
    return { ...command, handler: (args, ctx) => operate(path, ctx, (given) => command.handler(args, given)) };
  };
  runner.getShortcuts = (keybindings) => {
    const shortcuts = getShortcuts.call(runner, keybindings);
    for (const [key, shortcut] of shortcuts)
      shortcuts.set(key, { ...shortcut, handler: (ctx) => operate(shortcut.extensionPath, ctx, shortcut.handler) });
    return shortcuts;
  };
  runner.emitInput = (text, ...rest) => watcher.duringInput(text, () => emitInput.call(runner, text, ...rest));
  runner.emitBeforeAgentStart = (...args) => {
    watcher.beforeRun();
    return emitBeforeAgentStart.apply(runner, args);
  };
}
