import { basename } from "node:path";
import { parseFrontmatter } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import { clip, oneLine } from "../../services/rules/text.ts";
import type { Agent } from "../../services/schemas/agent.ts";
import { messageOf } from "../../services/schemas/errors.ts";
import { ContextMode, Thinking } from "../../services/schemas/record.ts";
import { locateExtension } from "./extensions.ts";

const FRONT_MATTER = /^---[ \t]*\n(|[\s\S]*?\n)---[ \t]*(?:\n|$)/;

/** A description is prose, even one that starts as a list or a quotation would. */
const ONE_LINE_VALUE = /^([\w-]+):[ \t]+((?:[^\s"'[{|>]|(?<=^description:[ \t]+)["'[{]).*)$/gim;

const fileStem = (file: string): string => basename(file).replace(/(\.agent)?\.md$/i, "");

const parseYaml = (yaml: string): unknown => parseFrontmatter(`---\n${yaml}\n---`).frontmatter;

/** The one leniency: an unquoted one-line value that YAML refuses, for a colon in it say, is text. */
function quoteIfRefused(line: string, key: string, value: string): string {
  try {
    parseYaml(line);
    return line;
  } catch {
    return `${key}: ${JSON.stringify(value.trim())}`;
  }
}

function parseFields(yaml: string): Map<string, unknown> {
  let parsed: unknown;
  try {
    parsed = parseYaml(yaml);
  } catch {
    try {
      parsed = parseYaml(yaml.replace(ONE_LINE_VALUE, quoteIfRefused));
    } catch (error) {
      throw new Error(`its front matter is not YAML: ${messageOf(error).split("\n")[0]?.replace(/:$/, "")}`);
    }
  }
  if (!Predicate.isObject(parsed)) throw new Error("its front matter is not a list of keys and values");
  // Other packages write `disallowed_tools` and `max-turns`.
  const entries = Object.entries(parsed).map(
    ([key, value]) => [key.toLowerCase().replace(/[-_]/g, ""), value] as const,
  );
  return new Map(entries.filter(([, value]) => value !== null));
}

const expected = (key: string, what: string, value: unknown): Error =>
  new Error(`${key} must be ${what}, but it is ${clip(JSON.stringify(value), 60)}`);

/** Splits at commas and spaces, except inside the brackets of `Bash(git add:*, git diff:*)`. */
const splitNames = (text: string): string[] => text.match(/[^\s,(]+(?:\s*\([^)]*\)?)?/g) ?? [];

/** Reads a comma string, a list, or a map of names to true and false. */
function readNames(key: string, value: unknown): { readonly on: string[]; readonly off: string[] } {
  const on: string[] = [];
  const off: string[] = [];
  for (const item of [value ?? []].flat()) {
    if (typeof item === "string") on.push(...splitNames(item));
    else if (Predicate.isObject(item) && Object.values(item).every(Predicate.isBoolean)) {
      for (const [name, enabled] of Object.entries(item)) (enabled ? on : off).push(name);
    } else throw expected(key, "names, a list of names, or names set to true or false", value);
  }
  return { on, off };
}

/** Throws with the reason why the file is no agent. */
export function parseAgent(content: string, file: string): Agent {
  const source = content.replace(/\r\n?/g, "\n").trimStart();
  const match = FRONT_MATTER.exec(source);
  if (!match) throw new Error("it has no front matter between two --- lines");
  const fields = parseFields(match[1] ?? "");
  const field = (key: string): unknown => fields.get(key.toLowerCase());

  const text = (key: string): string | undefined => {
    const value = field(key);
    if (typeof value === "object") throw expected(key, "text", value);
    return oneLine(String(value ?? "")) || undefined;
  };
  const choice = <A extends string>(key: string, choices: ReadonlyArray<A>, value = text(key)): A | undefined => {
    const found = choices.find((option) => option === value?.toLowerCase());
    if (value !== undefined && !found) throw expected(key, `one of ${choices.join(", ")}`, value);
    return found;
  };
  const flag = (key: string): boolean => ["true", "yes"].includes(choice(key, ["true", "false", "yes", "no"]) ?? "");

  const tools = readNames("tools", field("tools"));
  const denied = ["disallowedTools", "denyTools"].flatMap((key) => readNames(key, field(key)).on);
  // `{ write: false }` only takes from the default profile. `[]` and `{ "*": false }` start from nothing.
  const namesNothing =
    field("tools") === undefined || (tools.on.length === 0 && tools.off.length > 0 && !tools.off.includes("*"));
  const contexts = readNames("allowedContexts", field("allowedContexts")).on;
  const maxTurns = field("maxTurns") === undefined ? 0 : Number(text("maxTurns"));
  if (!Number.isSafeInteger(maxTurns) || maxTurns < 0) throw expected("maxTurns", "a whole number", field("maxTurns"));
  // Elsewhere `extensions: true` means all of the parent's, which children here never load unnamed.
  const extensions =
    typeof field("extensions") === "boolean"
      ? []
      : [field("extensions") ?? []].flat().flatMap((item) => String(item).split(","));

  return {
    name: clip(text("name") ?? fileStem(file), 100),
    description: text("description") ?? "",
    file,
    instructions: source.slice(match[0].length).trim(),
    tools: namesNothing ? undefined : tools.on,
    disallowedTools: [...denied, ...tools.off.filter((name) => name !== "*")],
    readOnly: flag("readonly") || text("permissionMode")?.toLowerCase() === "plan",
    model: text("model"),
    thinking: field("thinking") === false ? "off" : choice("thinking", Thinking.literals),
    context: text("context")?.toLowerCase() === "fresh" ? "independent" : choice("context", ContextMode.literals),
    allowedContexts:
      contexts.length > 0
        ? contexts.flatMap((name) => choice("allowedContexts", ContextMode.literals, name) ?? [])
        : undefined,
    maxTurns: maxTurns || undefined,
    extensions: extensions
      .map((source) => source.trim())
      .filter(Boolean)
      .map((source) => locateExtension(source, file)),
    hidden: flag("hidden"),
  };
}

/** The name that a file which cannot be loaded was meant to have. */
export const intendedName = (content: string, file: string): string =>
  (/^name:[ \t]*["']?([^"'\r\n]+)/im.exec(content)?.[1]?.trim() ?? fileStem(file)).toLowerCase();
