// Tools as providers are shown them. Strict modes and Gemini take only a part of JSON Schema.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { field } from "../../services/rules/field.ts";

/** These cost bytes in every request, and strict modes refuse bounds. `decodeCall` enforces them all anyway. */
const UNDECLARED: ReadonlyArray<string> = ["additionalProperties", "minimum", "maximum"];

const rewrite = (value: unknown, replace: (key: string, value: unknown) => unknown): object =>
  JSON.parse(JSON.stringify(value), replace);

export const jsonSchemaOf = (schema: Schema.Top): object =>
  rewrite(Schema.toJsonSchemaDocument(schema).schema, (key, value) => (UNDECLARED.includes(key) ? undefined : value));

/** An object of any shape is declared as JSON text. The items of a batch repeat no descriptions. */
export const declaredParameters = (schema: Schema.Top): object =>
  rewrite(jsonSchemaOf(schema), (key, value) => {
    if (key === "items") return rewrite(value, (inner, kept) => (inner === "description" ? undefined : kept));
    const hasAnyShape = Predicate.isObject(value) && value.type === "object" && !value.properties;
    return hasAnyShape ? { ...value, type: "string" } : value;
  });

/** Decoded arguments in their declared form, which Pi checks before it runs the tool. */
export function asDeclared(value: unknown, schema: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => asDeclared(item, field(schema, "items")));
  if (!schema || !Predicate.isObject(value)) return value;
  if (field(schema, "type") === "string") return JSON.stringify(value);
  const properties = field(schema, "properties");
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, asDeclared(item, field(properties, key))]),
  );
}

/**
 * Codex makes every parameter of an ordinary tool required, and only a strict tool lets the model answer `null`.
 * Elsewhere strictness does harm. Claude allows 16 optional parameters in all the strict tools of a request and ours
 * have more, so Pi would lose a request in each session and then turn strictness off for its own tools too.
 */
export const needsStrictTools = (model: ExtensionContext["model"]): boolean => model?.api === "openai-codex-responses";
