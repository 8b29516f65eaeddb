import type { Tool } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import * as Result from "effect/Result";
import { matchInTime } from "../../layers/system/time-limit.ts";
import { field } from "../../services/rules/field.ts";
import { isWrapped, submitParameters } from "../../services/rules/plan/output-schema.ts";
import { SUBMIT_TOOL } from "../../services/rules/run/outcome.ts";
import { questionIn } from "../../services/rules/run/question.ts";
import { replyText } from "../../services/schemas/transcript.ts";
import { SUBMIT_REMINDER } from "../../services/wording/child.ts";
import { SUBMIT_DESCRIPTION } from "../../services/wording/tools.ts";
import { withMessage } from "../boundary.ts";
import { validate } from "../tools/validate.ts";

const SLOW_PATTERN =
  "A text in the result took too long to check against a pattern in the schema, as one that does not match it can. " +
  "Make it match, or make it shorter.";

function validateInTime(tool: Tool, args: unknown): Record<string, unknown> {
  if (!JSON.stringify(tool.parameters).includes('"pattern')) return validate(tool, args);
  // This compiles the schema, which should not count against the time.
  Result.try(() => validate(tool, {}));
  return matchInTime(
    () => validate(tool, args),
    () => {
      throw new Error(SLOW_PATTERN);
    },
  );
}

/** Pi's check also converts, `null` to `false` for one, and that would be a result which the child never gave. */
function firstChange(given: unknown, checked: unknown, path: string): string | undefined {
  if (!Predicate.isObjectOrArray(given) || !Predicate.isObjectOrArray(checked))
    return given === checked ? undefined : path;
  return Object.entries(checked)
    .map(([key, value]) => firstChange(Reflect.get(given, key), value, `${path}/${key}`))
    .find(Predicate.isString);
}

/**
 * Pi sends Codex `strict: null`, and Codex then makes the model invent a value for every optional field. Asking for a
 * strict tool is no cure, because that closes open objects and cannot express `oneOf`. So the request says `false`.
 */
function turnStrictOff(payload: unknown): void {
  const tools = [payload, field(payload, "input")].flat().flatMap((holder) => field(holder, "tools"));
  for (const tool of tools.filter(Predicate.isObject)) {
    if (tool.name === SUBMIT_TOOL && tool.strict === null) tool.strict = false;
  }
}

/** Pi checks a call against its tool's parameters, and hands a mismatch back to the model. */
export function requireTypedResult(pi: ExtensionAPI, schema: Readonly<Record<string, unknown>>): void {
  let owesReminder = true;
  const tool = { name: SUBMIT_TOOL, description: SUBMIT_DESCRIPTION, parameters: submitParameters(schema) };
  pi.registerTool({
    ...tool,
    label: "Submit result",
    prepareArguments(args) {
      const checked = validateInTime(tool, args);
      const path = firstChange(args, checked, "");
      if (path !== undefined) throw new Error(`The value at ${path} does not have the type that the schema asks for.`);
      return checked;
    },
    execute: async (_id, params: Record<string, unknown>) => {
      owesReminder = false;
      const value = isWrapped(schema) ? params.value : params;
      return { content: [{ type: "text", text: "Submitted." }], details: { value }, terminate: true };
    },
  });
  pi.on("before_provider_request", ({ payload }) => turnStrictOff(payload));
  pi.on("message_start", ({ message }) => {
    if (message.role === "user") owesReminder = true;
  });
  pi.on("message_end", ({ message }) => {
    // A child that is blocked must not be pushed into making a result up.
    if (message.role === "assistant" && message.stopReason === "stop" && questionIn(replyText(message)) !== undefined)
      owesReminder = false;
  });
  pi.on("agent_before_settle", (event) => {
    if (!owesReminder || event.outcome !== "completed" || event.continue) return undefined;
    owesReminder = false;
    return { ...withMessage(event, "subagent_submit", SUBMIT_REMINDER), continue: true };
  });
}
