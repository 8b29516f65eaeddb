// A child's tools, where they differ from Pi's: those that it borrows, shells whose commands can be found later, and
// file tools that do not undo the work of others.

import {
  createBashToolDefinition,
  createEditToolDefinition,
  createPowerShellToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { awaitServer } from "../../layers/system/mcp-servers.ts";
import { CODEMODE, isIndirect } from "../../services/rules/plan/parent-tools.ts";
import { LOADER_TOOLS } from "../../services/rules/run/conversation.ts";
import type { ChildEnvironment } from "../../services/support/child-code.ts";
import { shellLimitText, TOOLS_LOADED } from "../../services/wording/child.ts";
import { prepareInParent } from "./arguments.ts";
import { createBoundedGrep } from "./grep.ts";
import { keepLineEnds } from "./line-ends.ts";
import { refuseStaleWrites } from "./stale-writes.ts";

/** The MCP servers of a child's own extensions usually offer their tools through codemode, which few children have. */
async function declareIndirectTools(pi: ExtensionAPI, granted: ReadonlyArray<string>): Promise<void> {
  if (pi.getActiveTools().includes(CODEMODE)) return;
  const connecting = pi.getPendingNamespaces().map(({ ready }) => ready);
  await Effect.runPromise(Effect.forEach(connecting, awaitServer, { concurrency: "unbounded" }));
  const indirect = pi
    .getAllTools()
    .filter(isIndirect)
    .map(({ name }) => name);
  pi.setActiveTools([...pi.getActiveTools(), ...indirect].filter((name) => granted.includes(name)));
}

export async function provideTools(pi: ExtensionAPI, environment: ChildEnvironment): Promise<void> {
  const { config, link, processes, cwd, settingsManager } = environment;
  const isLocal = (tool: string): boolean => config.tools.includes(tool) && !config.borrowed.includes(tool);
  const commandPrefix = settingsManager.getShellCommandPrefix();
  const sharesCheckout = config.worktreeOf === undefined && config.tools.includes("write");
  const checkFreshness = sharesCheckout ? refuseStaleWrites(pi) : undefined;
  const register = (tool: ToolDefinition): void => {
    if (tool.name === "bash" && config.shell)
      pi.registerTool({ ...tool, description: `${tool.description}\n\n${shellLimitText(config.shell)}` });
    else if (tool.name === "write" && config.worktreeOf !== undefined) pi.registerTool(keepLineEnds(tool));
    else
      pi.registerTool(checkFreshness && (tool.name === "write" || tool.name === "edit") ? checkFreshness(tool) : tool);
  };
  const local = {
    bash: () =>
      createBashToolDefinition(cwd, {
        ...processes.bashOptions(settingsManager.getShellPath()),
        ...(commandPrefix && { commandPrefix }),
      }),
    powershell: () => createPowerShellToolDefinition(cwd, processes.powerShellOptions()),
    grep: () => createBoundedGrep(cwd),
    edit: () => createEditToolDefinition(cwd),
    write: () => createWriteToolDefinition(cwd),
  };
  for (const [name, create] of Object.entries(local)) if (isLocal(name)) register(create() as ToolDefinition);

  for (const { preparesArguments, ...declaration } of await link.declarations(config.borrowed)) {
    const { name } = declaration;
    register({
      ...declaration,
      ...(preparesArguments && !declaration.prepareArguments && { prepareArguments: prepareInParent(pi, link, name) }),
      execute: async (id, input, signal, onUpdate, toolCtx) =>
        // A loader would switch tools on in the parent. Here the call itself is what shows a fork its other tools.
        LOADER_TOOLS.includes(name)
          ? { content: [{ type: "text", text: TOOLS_LOADED }], details: undefined }
          : link.execute(
              { name, id, input: input as Record<string, unknown>, signal, onUpdate: (partial) => onUpdate?.(partial) },
              toolCtx,
            ),
    });
  }
  if (config.extensions.length > 0) pi.on("before_agent_start", () => declareIndirectTools(pi, config.tools));

  pi.on("turn_end", async ({ entries, toolResults }, turnCtx) => {
    const drafts = await link.takeRedirected(turnCtx.sessionManager.getSessionId());
    // A message after the child's last reply would be read by nobody.
    return { entries: [...entries, ...drafts.filter(({ type }) => type === "custom" || toolResults.length > 0)] };
  });
}
