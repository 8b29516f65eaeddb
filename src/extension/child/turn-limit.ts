import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { SUBMIT_TOOL } from "../../services/rules/outcome.ts";
import { LAST_TURN } from "../../services/wording/child.ts";
import { withMessage } from "../boundary.ts";

/** Takes the tools away at the limit, and asks for a report. The parent ends a child that goes on even so. */
export function limitTurns(pi: ExtensionAPI, maxTurns: number): void {
  let turns = 0;
  pi.on("turn_end", (event) => {
    if (event.outcome !== "completed" || ++turns !== maxTurns) return undefined;
    pi.setActiveTools(pi.getActiveTools().filter((tool) => tool === SUBMIT_TOOL));
    return event.toolResults.length > 0 ? withMessage(event, "subagent_last_turn", LAST_TURN) : undefined;
  });
}
