import { onTestFinished } from "vitest";
import { makeHome } from "./home.ts";
import { startPi } from "./pi.ts";

/** A home that is cleared away when the running test ends. */
export async function freshHome(options) {
  const home = await makeHome(options);
  onTestFinished(home.close);
  return home;
}

export const freshPi = async (options, args) => startPi(await freshHome(options), args);

/** Commands that do what only the terminal's own commands can otherwise. */
export const CONTROLS = {
  "agent/extensions/controls.ts": `export default (pi) => {
    pi.registerCommand("test-reload", { handler: (_args, ctx) => ctx.reload() });
    pi.registerCommand("test-tree", { handler: async (id, ctx) => void (await ctx.navigateTree(id)) });
  };`,
};

/** A permission gate, as a user would write one. */
export const GATE = `export default (pi) => pi.on("tool_call", async (event, ctx) =>
  (await ctx.ui.confirm("Allow " + event.toolName + "?", "It wants to.")) ? undefined : { block: true, reason: "The gate said no." });`;

export const providerExtension = (url, models) =>
  `export default (pi) => pi.registerProvider("plugged", ${JSON.stringify({ baseUrl: url, apiKey: "plugged-key", api: "openai-completions", models })});`;

export const BLOCKER = `export default (pi) => pi.on("tool_call", ({ toolName }) => (toolName === "ls" ? { block: true, reason: "Blocked." } : undefined));`;
