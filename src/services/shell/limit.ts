import * as Schema from "effect/Schema";
import { oneLine } from "../rules/text.ts";

/** `null` leaves bash open. Otherwise a parser reads each command before it runs. */
export const ShellLimit = Schema.NullOr(
  Schema.Struct({
    /**
     * A command must start with one entry of every list: one list for each agent or profile with `Bash(...)` rules.
     * In an entry, `*` stands for any text, and a final ` $` means that no more arguments may follow.
     */
    prefixes: Schema.Array(Schema.Array(Schema.String)),
    /** Whether a command must also be one that is known only to read. */
    readOnly: Schema.Boolean,
  }),
);
export type ShellLimit = typeof ShellLimit.Type;

export const SAFE_BASH: NonNullable<ShellLimit> = { prefixes: [], readOnly: true };

/** The limit that allows only what both of these allow. */
export const bothLimits = (a: ShellLimit, b: ShellLimit): ShellLimit =>
  a && b ? { prefixes: [...a.prefixes, ...b.prefixes], readOnly: a.readOnly || b.readOnly } : (a ?? b);

const END = " $";

/** Commas part the rules of `git add:*, git diff:*`, but not those inside quotes or a word such as `.js,.ts`. */
const splitRules = (text: string): string[] => text.match(/(?:"[^"]*"|'[^']*'|(?<!\*),(?!\s)|[^,])+/g) ?? [];

/** As in Claude Code, `:*` at the end is the same as ` *`, and a rule that ends in no wildcard is the whole command. */
const prefixOf = (rule: string): string => (rule.endsWith("*") ? rule.replace(/ ?[: ]\*$/, "") || "*" : rule + END);

/** The limit of an agent or a profile, from the text inside the brackets of each of its `Bash(...)` entries. */
export function limitOfRules(rules: ReadonlyArray<string>): NonNullable<ShellLimit> {
  const entries = rules.flatMap(splitRules).map(oneLine).filter(Boolean).map(prefixOf);
  return entries.every((entry) => entry === "*") ? SAFE_BASH : { prefixes: [entries], readOnly: false };
}

/** An entry of `prefixes` as a person would write it. */
export const ruleOf = (prefix: string): string =>
  prefix.endsWith(END) ? prefix.slice(0, -END.length) : prefix.endsWith("*") ? prefix : `${prefix} *`;

/** Whether a command, given as its words, starts with an entry of `prefixes`. */
export function startsWith(words: ReadonlyArray<string>, prefix: string): boolean {
  const isWhole = prefix.endsWith(END);
  const pattern = (isWhole ? ruleOf(prefix) : prefix).split("*").map(RegExp.escape).join(".*");
  return new RegExp(`^${pattern}${isWhole ? "$" : "( |$)"}`, "s").test(words.join(" "));
}
