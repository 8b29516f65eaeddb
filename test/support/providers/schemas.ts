// What providers do with the JSON Schema of a tool.

const variantsOf = (schema) => [schema.anyOf, schema.oneOf, schema.allOf].flatMap((variants) => variants ?? []);
const allowsNull = (schema) => [schema.type].flat().includes("null") || variantsOf(schema).some(allowsNull);

/** A schema and all the schemas inside it. */
export const nodesOf = (schema) => [
  schema,
  ...[
    ...Object.values(schema.properties ?? {}),
    ...Object.values(schema.$defs ?? {}),
    ...[schema.items ?? []].flat(),
    ...variantsOf(schema),
  ].flatMap(nodesOf),
];

function placeholderFor(schema) {
  if (allowsNull(schema)) return null;
  if (schema.enum) return schema.enum[0];
  if (schema.type === "object") return fillEveryField({}, schema);
  return { integer: 0, number: 0, boolean: false, array: [] }[schema.type] ?? "";
}

/** What a model sends when it may leave nothing out: `null` where that is allowed, and an empty value elsewhere. */
export function fillEveryField(value, schema) {
  if (typeof value !== "object" || value === null) return value;
  if (schema.type === "string") return JSON.stringify(value);
  const variant = variantsOf(schema).find(
    ({ type, required = [] }) => type !== "null" && required.every((key) => key in value),
  );
  const { items = {}, properties = {} } = { ...schema, ...variant };
  if (Array.isArray(value)) return value.map((item) => fillEveryField(item, items));
  const filled = Object.entries(properties).map(([key, property]) => [
    key,
    key in value ? fillEveryField(value[key], property) : placeholderFor(property),
  ]);
  return { ...value, ...Object.fromEntries(filled) };
}
