// Pi has no event for a command of an extension. Relies on the session looking each one up with `getCommand`.
import type { AgentSession, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { withMembers } from "./contexts.ts";

const MOST_TEXTS = 100;

/** By the extension's path: what the user last typed after one of its commands, or into such a command's dialog. */
export const typedTexts = new Map<string, ReadonlyArray<string>>();

/** Lasts until the next reload, which makes a new runner. */
export function watchCommands({ extensionRunner: runner }: AgentSession): void {
  const getCommand = runner.getCommand.bind(runner);
  runner.getCommand = (name) => {
    const command = getCommand(name);
    if (!command) return undefined;
    const { path } = command.sourceInfo;
    const handler = async (args: string, ctx: ExtensionCommandContext): Promise<void> => {
      const typed = [args];
      // The extension has taken a text up by the time that it ends or asks for the next.
      const note = (): void => {
        const texts = typed.filter((text) => text.trim());
        if (texts.length > 0)
          typedTexts.set(path, [...new Set([...(typedTexts.get(path) ?? []), ...texts])].slice(-MOST_TEXTS));
      };
      const ui = new Proxy(ctx.ui, {
        get(target, member) {
          note();
          if (member !== "input" && member !== "editor") return Reflect.get(target, member);
          return async (...asked: [string]) => {
            const answer = await target[member](...asked);
            typed.push(answer ?? "");
            return answer;
          };
        },
      });
      await Promise.try(command.handler, args, withMembers(ctx, { ui })).finally(() => {
        note();
        // The extension may keep this `ctx` and go on using it.
        typed.length = 0;
      });
    };
    return { ...command, handler };
  };
}
