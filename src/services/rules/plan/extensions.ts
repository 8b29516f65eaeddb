// How a child gets each of the user's extensions, going by its hooks and by what its tools say of themselves.
import * as Predicate from "effect/Predicate";
import { field } from "../field.ts";

/** The hooks that the user's running extensions handle for every child. */
export const SHARED_HOOKS: ReadonlyArray<string> = ["tool_call", "before_provider_request", "before_provider_headers"];

/** `context_with_system` is the second half of `context`. */
export const CONTEXT_HOOKS: ReadonlyArray<string> = ["context", "context_with_system"];

/** The hooks that can change what a model is sent of a conversation. */
export const TEXT_HOOKS: ReadonlyArray<string> = ["tool_result", ...CONTEXT_HOOKS];

/**
 * - `borrowed`: it runs in the user's Pi.
 * - `own`: it belongs to the child's own instance of its extension.
 * - `context`: the same, and it only manages the child's own context.
 * - `never`: its extension starts agents, which none of a child's limits would bind.
 */
export type ToolKind = "borrowed" | "own" | "context" | "never";

interface ToolDescription {
  readonly name: string;
  readonly description: string;
  readonly parameters: unknown;
  readonly annotations?: { readonly readOnlyHint?: boolean; readonly destructiveHint?: boolean } | undefined;
}

export const declaresWrites = ({ annotations }: Pick<ToolDescription, "annotations">): boolean =>
  annotations?.readOnlyHint === undefined ? annotations?.destructiveHint === true : !annotations.readOnlyHint;

/** In lower case, with spaces where a name has `_`, `-` or a capital letter. */
const wordsOf = (name: string): string =>
  name
    .replace(/(?<=[a-z])(?=[A-Z])|[_-]+/g, " ")
    .trim()
    .toLowerCase();

/** The names of a tool's parameters, at any depth. */
function parametersOf(schema: unknown): string[] {
  if (!Predicate.isObjectOrArray(schema)) return [];
  const properties = field(schema, "properties");
  const own = Predicate.isObject(properties) ? Object.keys(properties).map(wordsOf) : [];
  return [...own, ...Object.values(schema).flatMap(parametersOf)];
}

const AGENT_NAME = /\b(sub ?agents?|agents?|delegate)\b/;
const AGENT_DESCRIPTION = /\b(spawn|launch|start|run|delegate|dispatch)\w*\b[^.]{0,50}\b(sub-?)?agents?\b/i;

/** The tools of an MCP server say nothing about the extension that connects it. */
const startsAgents = ({ name, description, parameters }: ToolDescription): boolean =>
  !name.startsWith("mcp__") &&
  (AGENT_NAME.test(wordsOf(name)) || AGENT_DESCRIPTION.test(description.slice(0, 300))) &&
  parametersOf(parameters).some((parameter) => /^(prompt|tasks?|instructions)$/.test(parameter));

const CONTEXT_NAME = /\b(context|(de)?compress|compact|prune|distill|discard|(un)?fold|recall)\b/;
const OUTSIDE_PARAMETER = /\b(paths?|files?|dir|directory|command|code|script|urls?)\b/;

const managesContext = (tool: ToolDescription): boolean =>
  CONTEXT_NAME.test(wordsOf(tool.name)) &&
  !declaresWrites(tool) &&
  !parametersOf(tool.parameters).some((parameter) => OUTSIDE_PARAMETER.test(parameter));

/** An extension whose hooks follow a conversation needs an instance for each, or it would mix them up. */
export function classifyExtension(
  hasHook: (hook: string) => boolean,
  tools: ReadonlyArray<ToolDescription>,
): { readonly needsInstance: boolean; readonly tools: Readonly<Record<string, ToolKind>> } {
  const isForAgents = tools.some(startsAgents);
  const shapesContext = CONTEXT_HOOKS.some(hasHook);
  const needsInstance = !isForAgents && (shapesContext || hasHook("tool_result"));
  const kindOf = (tool: ToolDescription): ToolKind => {
    if (!needsInstance) return isForAgents ? "never" : "borrowed";
    return shapesContext && managesContext(tool) ? "context" : "own";
  };
  return { needsInstance, tools: Object.fromEntries(tools.map((tool) => [tool.name, kindOf(tool)])) };
}

/** For a long text, in which "secret" may be any credential. Pi has redacted thinking, which is another matter. */
export const speaksOfRedacting = (text: string): boolean =>
  /(?<!\.)redact(?!ed([_ ]thinking|\??:))|scrub|censor|anonymi[sz]/i.test(text);

const hidesSecrets = (text: string): boolean => speaksOfRedacting(text) || /secret|\bpii\b/i.test(text);
/** In a description these mean other things too, such as hiding a widget. */
const NAME_OF_HIDING = /\b(mask|hide|cloak|saniti[sz]er?|privacy)\b/;

/** Whether an extension, or one of its commands, is named or described as keeping secrets from the model. */
export const presentsAsRedactor = (names: ReadonlyArray<string>, descriptions: ReadonlyArray<string>): boolean =>
  names.map(wordsOf).some((name) => hidesSecrets(name) || NAME_OF_HIDING.test(name)) || descriptions.some(hidesSecrets);

/** One of the extensions that the user's Pi has loaded and does not keep from children. */
export interface LentExtension {
  readonly path: string;
  readonly resolvedPath: string;
  readonly sharedHooks: ReadonlyArray<string>;
  /** Whether each child gets an instance of its own, and whether that can be in one process with another. */
  readonly instance: "none" | "in-process" | "process";
  readonly tools: Readonly<Record<string, ToolKind>>;
}
