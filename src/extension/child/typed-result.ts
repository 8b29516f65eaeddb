import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isWrapped, submitParameters } from "../../layers/output-schema.ts";
import { SUBMIT_TOOL } from "../../services/rules/outcome.ts";
import { SUBMIT_REMINDER } from "../../services/rules/wording.ts";
import { withMessage } from "../boundary.ts";

/** Pi checks a call against its tool's parameters, and hands a mismatch back to the model. */
export function requireTypedResult(pi: ExtensionAPI, schema: Readonly<Record<string, unknown>>): void {
  let owesReminder = true;
  pi.registerTool({
    name: SUBMIT_TOOL,
    label: "Submit result",
    description: "Submit the result of your task. You must finish by calling this; nothing else is passed back.",
    parameters: submitParameters(schema),
    execute: async (_id, params: Record<string, unknown>) => {
      owesReminder = false;
      const value = isWrapped(schema) ? params.value : params;
      return { content: [{ type: "text", text: "Submitted." }], details: { value }, terminate: true };
    },
  });
  pi.on("agent_before_settle", (event) => {
    if (!owesReminder || event.outcome !== "completed" || event.continue) return undefined;
    owesReminder = false;
    return { ...withMessage(event, "subagent_submit", SUBMIT_REMINDER), continue: true };
  });
}
