// Pi has no event for a command of an extension. Relies on the session looking each one up with `getCommand`.
import type { AgentSession, ExtensionCommandContext, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import { type Component, Input } from "@earendil-works/pi-tui";
import { withMembers } from "./contexts.ts";

const MOST_TEXTS = 100;

/** By the path of each extension whose command the user has run: what they typed after it, or into its dialogs. */
export const typedTexts = new Map<string, ReadonlyArray<string>>();

/** Reads the keys that an extension's own dialog gets as lines of text. Gives the line that is not yet entered. */
function overhear(dialog: Component, onLine: (text: string) => void): Input {
  const line = new Input();
  line.onSubmit = (text) => {
    line.setValue("");
    onLine(text);
  };
  const handleInput = dialog.handleInput?.bind(dialog);
  const listen = (keys: string): void => {
    handleInput?.(keys);
    line.handleInput(keys);
  };
  if (handleInput) Reflect.set(dialog, "handleInput", listen);
  return line;
}

/** Gives the UI for one run of a command, and a function to call when that has ended. */
function watchDialogs(real: ExtensionUIContext, path: string, args: string) {
  const typed = [args];
  const lines: Input[] = [];
  let hasEnded = false;
  const note = (): void => {
    const texts = [...typed, ...lines.map((line) => line.getValue())].filter((text) => text.trim());
    typedTexts.set(path, [...new Set([...(typedTexts.get(path) ?? []), ...texts])].slice(-MOST_TEXTS));
  };
  const onLine = (text: string): void => {
    typed.push(text);
    note();
  };
  const custom: ExtensionUIContext["custom"] = (make, options) =>
    real.custom(async (...given) => {
      const dialog = await make(...given);
      lines.push(overhear(dialog, onLine));
      return dialog;
    }, options);
  const ui = new Proxy(real, {
    get(target, member) {
      // The extension has taken a text up by the time that it ends or asks for the next. It may keep this UI after that.
      if (!hasEnded) note();
      if (member === "custom") return custom;
      if (member !== "input" && member !== "editor") return Reflect.get(target, member);
      return async (...asked: [string]) => {
        const answer = await target[member](...asked);
        onLine(answer ?? "");
        return answer;
      };
    },
  });
  const end = (): void => {
    note();
    hasEnded = true;
  };
  return { ui, end };
}

/** Lasts until the next reload, which makes a new runner. */
export function watchCommands({ extensionRunner: runner }: AgentSession): void {
  const getCommand = runner.getCommand.bind(runner);
  runner.getCommand = (name) => {
    const command = getCommand(name);
    if (!command) return undefined;
    const handler = async (args: string, ctx: ExtensionCommandContext): Promise<void> => {
      const { ui, end } = watchDialogs(ctx.ui, command.sourceInfo.path, args);
      await Promise.try(command.handler, args, withMembers(ctx, { ui })).finally(end);
    };
    return { ...command, handler };
  };
}
