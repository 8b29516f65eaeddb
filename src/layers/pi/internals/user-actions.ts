// Pi has no event for a command or a shortcut of an extension. Relies on the session and the terminal asking the runner
// for those, and on each prompt and run going through its `emitInput` and `emitBeforeAgentStart`.
import type { AgentSession, ExtensionContext, InputEventResult } from "@earendil-works/pi-coding-agent";
import { withMembers } from "./contexts.ts";

export interface UserWatcher {
  /** Surrounds a command, a shortcut or a dialog of the extension at `path`. */
  during<A>(path: string, action: () => A): Promise<Awaited<A>>;
  /** Surrounds the `input` hooks. */
  duringInput(text: string, hooks: () => Promise<InputEventResult>): Promise<InputEventResult>;
  beforeRun(): void;
}

const DIALOGS: ReadonlyArray<PropertyKey> = ["select", "confirm", "input", "editor", "custom"];

/** Lasts until the next reload, which makes a new runner. */
export function watchUser({ extensionRunner: runner }: AgentSession, watcher: UserWatcher): void {
  /** A handler may return before its dialog is answered, or keep its `ctx` and open one later. */
  function operate<C extends ExtensionContext>(
    path: string,
    ctx: C,
    handler: (ctx: C) => void | Promise<void>,
  ): Promise<void> {
    const ui = new Proxy(ctx.ui, {
      get: (real, member) =>
        DIALOGS.includes(member)
          ? (...asked: unknown[]) => watcher.during(path, () => Reflect.apply(Reflect.get(real, member), real, asked))
          : Reflect.get(real, member),
    });
    return watcher.during(path, () => handler(withMembers(ctx, { ui })));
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
