import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ParentLink } from "../../layers/lending/link.ts";
import { writePatiently } from "../../layers/pi-internals/session-file.ts";
import type { ProcessTracker } from "../../layers/processes/tracker.ts";
import { READY_COMMAND } from "../../layers/runner/driver.ts";
import type { ChildConfig } from "../../services/schemas/plan.ts";
import { countChanges } from "./changes.ts";
import { guardCalls } from "./guards.ts";
import { limitTurns } from "./last-turn.ts";
import { shapeRequests } from "./requests.ts";
import { provideTools } from "./tools.ts";
import { requireTypedResult } from "./typed-result.ts";

export interface ChildSetting {
  readonly config: ChildConfig;
  readonly link: ParentLink;
  readonly processes: ProcessTracker;
}

/** Holds a child to its configuration. Its parent gives it no task until the last line here has run. */
export async function actAsChild(pi: ExtensionAPI, ctx: ExtensionContext, setting: ChildSetting): Promise<void> {
  const { config, link } = setting;
  pi.on("session_shutdown", writePatiently(ctx.sessionManager));
  await provideTools(pi, ctx, setting);
  const isLastTurn = limitTurns(pi, config.maxTurns);
  shapeRequests(pi, config, link, isLastTurn);
  guardCalls(pi, config, link, isLastTurn);
  countChanges(pi);
  if (config.options.outputSchema) requireTypedResult(pi, config.options.outputSchema);
  pi.registerCommand(READY_COMMAND, { handler: async () => {} });
}
