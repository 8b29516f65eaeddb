// The reasons for which real providers answer 400. Each rule gives the complaint, or nothing.
import { createHash } from "node:crypto";
import { withoutMarkers } from "./cache.ts";
import { nodesOf } from "./schemas.ts";

const strictOnes = (declarations) => declarations.filter(({ strict }) => strict === true);

/** The first complaint about any part of any of these tools' schemas. */
const firstComplaint = (declarations, complain) =>
  declarations
    .flatMap(({ name, schema }) =>
      nodesOf(schema)
        .map((node) => complain(node, node === schema))
        .filter(Boolean)
        .map((complaint) => `Invalid schema for ${name}: ${complaint}`),
    )
    .at(0);

const usesKeyword = (node, keywords) =>
  keywords.filter((keyword) => keyword in node).map((keyword) => `'${keyword}' is not supported.`)[0];

const isOpen = (node) =>
  node.type === "object" && node.additionalProperties !== false && "'additionalProperties' must be false.";

export function everyCallIsAnswered({ messages }) {
  const open = new Set();
  for (const { role, calls = [], answers } of messages) {
    if (role === "tool" && !open.delete(answers)) return `The tool result ${answers} answers no call.`;
    if (role !== "tool" && calls.length === 0 && open.size > 0) break;
    for (const id of calls) open.add(id);
  }
  return open.size > 0 && `No tool result follows the calls ${[...open].join(", ")}.`;
}

export const openAiStrictSchemas = ({ declarations }) =>
  firstComplaint(
    strictOnes(declarations),
    (node) =>
      isOpen(node) ||
      usesKeyword(node, ["oneOf", "allOf", "not", "if", "patternProperties", "propertyNames"]) ||
      (!(node.type || node.anyOf || node.enum || node.$ref) && "a schema must have a 'type' key.") ||
      (Object.keys(node.properties ?? {}).some((key) => !node.required?.includes(key)) &&
        "'required' must include every key in properties."),
  );

export const claudeStrictSchemas = ({ declarations }) =>
  firstComplaint(
    strictOnes(declarations),
    (node) => isOpen(node) || usesKeyword(node, ["oneOf", "minimum", "maximum", "multipleOf", "maxItems"]),
  );

/** The limits are for all the strict tools of a request together. Pi recognises these words. */
export function claudeStrictLimits({ declarations }) {
  const strict = strictOnes(declarations);
  if (strict.length > 20) return `Too many strict tools (${strict.length}). The maximum is 20.`;
  const unions = strict
    .flatMap(({ schema }) => nodesOf(schema))
    .filter((node) => node.anyOf || Array.isArray(node.type));
  return unions.length > 16 && `Schemas contains too many parameters with union types (${unions.length}).`;
}

export const noTopLevelCombinator = ({ declarations }) =>
  firstComplaint(
    declarations,
    (node, isRoot) =>
      isRoot &&
      (node.oneOf || node.anyOf || node.allOf) &&
      "input_schema does not support oneOf, allOf, or anyOf at the top level.",
  );

/** Gemini refuses the second only on some endpoints. On the others it can fill such an object with nothing but `{}`. */
export const geminiSchemas = ({ declarations }) =>
  firstComplaint(declarations, (node, isRoot) => {
    if (node.type === "array" && !node.items) return "items: missing field.";
    const isShapeless = node.type === "object" && nodesOf(node).length === 1;
    return isShapeless && !isRoot && "properties: should be non-empty for OBJECT type.";
  });

/** Claude binds its thinking to the tools and the system prompt that it had. */
export const signatureFor = (tools, system) =>
  createHash("sha256")
    .update(withoutMarkers([tools, system]))
    .digest("base64");

export const staleThinking = (signatures, expected, thinking) =>
  thinking?.block_binding?.prefix_mismatch_behavior !== "drop_block" &&
  signatures.some((signature) => signature && signature !== expected) &&
  "Invalid `signature` in `thinking` block: it is bound to a different system prompt or tools.";
