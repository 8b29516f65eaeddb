import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** As long as Pi itself waits for an MCP server whose tools must be in the first request. */
const CONNECT_MS = 10_000;

/**
 * MCP tools are usually reached through codemode, which few children have. Pi registers only the tools that a
 * child was granted, so all of those can be shown to its model.
 */
export function declareIndirectTools(pi: ExtensionAPI): void {
  pi.on("before_agent_start", async () => {
    if (pi.getActiveTools().includes("codemode")) return;
    const connecting = pi.getPendingNamespaces().map(({ ready }) => ready);
    if (connecting.length > 0)
      await Promise.race([Promise.allSettled(connecting), sleep(CONNECT_MS, undefined, { ref: false })]);
    const indirect = pi.getAllTools().filter(({ exposure }) => exposure === "codemode" || exposure === "deferred");
    if (indirect.length > 0) pi.setActiveTools([...pi.getActiveTools(), ...indirect.map(({ name }) => name)]);
  });
}
