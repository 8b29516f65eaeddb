import { type JsonValue, type Tool, validateToolArguments } from "@earendil-works/pi-ai";
import * as Predicate from "effect/Predicate";

export const isJsonObject = (value: unknown): value is Record<string, JsonValue> => Predicate.isObject(value);

/** Pi's own check of a call. It throws on a mismatch, and repairs slips such as "5" for 5. */
export const validate = (tool: Tool, args: unknown): Record<string, unknown> =>
  validateToolArguments(tool, { type: "toolCall", id: "", name: tool.name, arguments: isJsonObject(args) ? args : {} });
