// Models make slips whose meaning is plain. Refusing one costs a whole request, so they are understood here.
import type { JsonSchema } from "effect/JsonSchema";
import * as Predicate from "effect/Predicate";
import * as Result from "effect/Result";
import { field } from "../field.ts";

const ID_PARAMETERS: ReadonlyArray<string> = ["id", "ids", "on"];

/** What skills that were written for other tools tell the model to pass. */
function translated(name: string, value: unknown): readonly [name: string, value: unknown] | undefined {
  if (name === "description") return ["label", value];
  if (name === "subagent_type") return ["agent", value];
  if (name === "task") return ["prompt", value];
  if (name === "isolation" && value === "worktree") return ["worktree", true];
  return name === "run_in_background" && Predicate.isBoolean(value) ? ["wait", !value] : undefined;
}

/** `3` is short for `sa-3`. */
export const fullId = (word: string): string => (/^\d+$/.test(word) ? `sa-${word}` : word.toLowerCase());

function fromJsonText(value: unknown): unknown {
  if (!Predicate.isString(value)) return value;
  return Result.getOrElse(
    Result.try((): unknown => JSON.parse(value)),
    () => value,
  );
}

/** A model that may leave nothing out sends these. Zero counts only where it is not a valid value. */
function isPlaceholder(value: unknown, schema: unknown): boolean {
  if (value === 0) return field(schema, "minimum") !== 0;
  return value == null || value === "" || (Predicate.isObjectOrArray(value) && Object.keys(value).length === 0);
}

function convert(name: string, value: unknown, schema: unknown): unknown {
  const type = field(schema, "type");
  if (type === "array") return [value].flat().map((item) => convert(name, item, field(schema, "items")));
  if (type !== "string" || !(Predicate.isString(value) || Predicate.isNumber(value))) return value;
  // Skills that were written for other subagent packages ask for a "fresh" context.
  if (name === "context" && value === "fresh") return "independent";
  return ID_PARAMETERS.includes(name) ? fullId(String(value)) : String(value);
}

/** The arguments as they were meant. Whatever is not a plain slip stays as it is, for the decoder to refuse. */
export function normalizeArguments(input: unknown, { properties, required }: JsonSchema): unknown {
  const args = fromJsonText(input);
  if (!Predicate.isObject(args)) return args;
  const normalized = Object.entries(args).flatMap((written) => {
    const meant = translated(...written);
    const [name, given] = meant && field(properties, meant[0]) && !args[meant[0]] ? meant : written;
    const schema = field(properties, name);
    const value = field(schema, "type") === "string" ? given : fromJsonText(given);
    const isRequired = Array.isArray(required) && required.includes(name);
    const isLeftOut = isRequired ? value == null : isPlaceholder(value, schema);
    return isLeftOut ? [] : [[name, convert(name, value, schema)]];
  });
  return Object.fromEntries(normalized);
}
