import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { writePatiently } from "../../layers/pi-internals/session-file.ts";
import type { ChildSetting } from "../../layers/runner/child-setting.ts";
import { countChanges } from "./changes.ts";
import { guardCalls } from "./guards.ts";
import { limitTurns } from "./last-turn.ts";
import { shapeRequests } from "./requests.ts";
import { provideTools } from "./tools.ts";
import { requireTypedResult } from "./typed-result.ts";

/** Holds a child to its configuration. Its parent gives it no task unless all of this has run. */
export async function actAsChild(pi: ExtensionAPI, setting: ChildSetting): Promise<void> {
  const { config, link } = setting;
  pi.on("session_shutdown", writePatiently(setting.sessionManager));
  await provideTools(pi, setting);
  const isLastTurn = limitTurns(pi, config.maxTurns);
  shapeRequests(pi, config, link, isLastTurn);
  guardCalls(pi, config, link, isLastTurn);
  countChanges(pi);
  if (config.options.outputSchema) requireTypedResult(pi, config.options.outputSchema);
}
