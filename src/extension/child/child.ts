import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { READY_COMMAND } from "../../layers/runner/driver.ts";
import { findBrief } from "../../layers/transcripts.ts";
import { guardFence, guardShell } from "./guards.ts";
import { declareIndirectTools } from "./indirect-tools.ts";
import { limitTurns } from "./turn-limit.ts";
import { requireTypedResult } from "./typed-result.ts";

/** Holds a child to its brief. Its parent gives it no task until the last line here has run. */
export function actAsChild(pi: ExtensionAPI): void {
  pi.on("session_start", (_event, ctx) => {
    const brief = findBrief(ctx.sessionManager.getEntries())?.brief;
    if (!brief) return;
    pi.on("before_agent_start", ({ systemPromptOptions }) => {
      systemPromptOptions.sections.subagent_role = brief.instructions;
    });
    declareIndirectTools(pi);
    if (brief.shell) guardShell(pi, brief.shell);
    if (brief.fence) guardFence(pi, brief.fence);
    if (brief.maxTurns !== null) limitTurns(pi, brief.maxTurns);
    if (brief.options.outputSchema) requireTypedResult(pi, brief.options.outputSchema);
    pi.registerCommand(READY_COMMAND, { handler: async () => {} });
  });
}
