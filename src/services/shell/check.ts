// Safe bash. Whatever syntax is not named here is refused.
import { type Command, parse, type Redirection, type SyntaxNode, type Word, type WordPart } from "unbash";
import { clip } from "../rules/text.ts";
import { GIT_WRAPPER } from "./git.ts";
import type { ShellLimit } from "./limit.ts";
import { GUARDED, HARMLESS } from "./programs.ts";
import { UNKNOWN_END } from "./rule.ts";

const LONGEST_COMMAND = 20_000;

type Reason = string | undefined;
type Prefixes = NonNullable<ShellLimit>;

/** From the most that is known of a word before it runs to the least. */
const KINDS = ["fixed", "pattern", "variable", "code"] as const;
type Kind = (typeof KINDS)[number];

const firstReason = <A>(items: ReadonlyArray<A>, check: (item: A) => Reason): Reason => items.map(check).find(Boolean);

function kindOf(parts: ReadonlyArray<WordPart> = []): Kind {
  const kinds = parts.map((part): Kind => {
    switch (part.type) {
      case "Literal":
      case "SingleQuoted":
        return "fixed";
      case "AnsiCQuoted":
        return /^\$'(\\[tn]|[^\\'])*'$/.test(part.text) ? "fixed" : "variable";
      case "DoubleQuoted":
        return kindOf(part.parts);
      case "Glob":
      case "BraceExpansion":
        return /[$`(]/.test(part.text) ? "code" : "pattern";
      case "SimpleExpansion":
      case "ParameterExpansion":
        return /^\$(\w+|\?|\{\w+\})$/.test(part.text) ? "variable" : "code";
      default:
        return "code";
    }
  });
  return KINDS.findLast((kind) => kinds.includes(kind)) ?? "fixed";
}

/** A rule sees words as they are written, so for a guarded program none may turn into an option later. */
function checkWord({ text, value, parts }: Word, guarded: boolean): Reason {
  const kind = kindOf(parts);
  if (kind === "code") return `${clip(text, 60)} holds a substitution. Run its commands one by one`;
  if (!guarded || kind === "fixed") return undefined;
  if (kind === "variable") return `${clip(text, 60)} could expand to an option. Write its value out`;
  return /^([\w./~]|--[\w-]+=)/.test(value)
    ? undefined
    : `${clip(text, 60)} could expand to an option. Quote it, or start it with ./`;
}

/** A glob or a brace list can become several arguments, so a rule that counts or reads them is shown two unknown ones. */
const argumentsOf = ({ value, parts }: Word): string[] =>
  kindOf(parts) === "pattern" ? [value + UNKNOWN_END, value + UNKNOWN_END] : [value];

function checkRedirect(redirect: Redirection): Reason {
  if (redirect.type === "HereDoc") return "here-documents are not allowed";
  const { operator, target, descriptor } = redirect;
  if (!target || descriptor?.type === "FileDescriptorVariable") return "this redirect is not allowed";
  if (operator === "<<<") return checkWord(target, false);
  const allowed =
    operator === "<"
      ? !/^\/dev\/(tcp|udp)\//.test(target.value)
      : operator === ">&"
        ? /^[12]$/.test(target.value)
        : target.value === "/dev/null";
  return allowed && kindOf(target.parts) === "fixed"
    ? undefined
    : `${operator} ${clip(target.text, 60)} is not allowed. Output may only go to /dev/null`;
}

function checkCommand({ name, prefix, args, redirects }: Command, prefixes: Prefixes): Reason {
  const words = args.filter((arg) => arg.type === "Word");
  if (!name || words.length < args.length || prefix.some(({ type }) => type === "Assignment")) {
    return "setting variables, or a redirect without a command, is not allowed";
  }
  const rule = GUARDED.get(name.value);
  if (kindOf(name.parts) !== "fixed" || !(rule || HARMLESS.has(name.value))) {
    return `${clip(name.text, 60)} is not a known read-only program. These are: ${[...HARMLESS, ...GUARDED.keys()].sort().join(" ")}`;
  }
  const line = [name, ...words].map(({ value }) => value);
  const unmet = prefixes.find(
    (list) => !list.some((start) => start.split(/\s+/).every((word, at) => word === line[at])),
  );
  if (unmet) return `this agent may only run commands that start with: ${unmet.join(", ")}`;
  const broken = rule?.(words.flatMap(argumentsOf))?.replaceAll(UNKNOWN_END, "");
  return (
    firstReason(redirects, checkRedirect) ??
    firstReason(words, (word) => checkWord(word, rule !== undefined)) ??
    (broken && `${name.value}: ${broken}`)
  );
}

function checkNode(node: SyntaxNode, prefixes: Prefixes): Reason {
  switch (node.type) {
    case "Script":
    case "CompoundList":
    case "AndOr":
    case "Pipeline":
      return firstReason<SyntaxNode>(node.commands, (child) => checkNode(child, prefixes));
    case "Statement":
      return node.background ? "background jobs are not allowed" : checkNode(node.command, prefixes);
    case "Subshell":
    case "BraceGroup":
      return checkNode(node.body, prefixes);
    case "Redirected":
      return firstReason(node.redirects, checkRedirect) ?? checkNode(node.command, prefixes);
    case "Command":
      return checkCommand(node, prefixes);
    default:
      return "loops, conditionals and functions are not allowed. Use simple commands, joined by | && || or ;";
  }
}

/** Why a command is refused, or `undefined` if it only reads. */
export function refusalOf(command: string, prefixes: Prefixes): Reason {
  if (command.length > LONGEST_COMMAND) return `it is longer than ${LONGEST_COMMAND} characters`;
  if (/[^\P{Cc}\n\t]/u.test(command)) return "it holds a control character";
  const script = parse(command);
  const [error] = script.errors ?? [];
  return error ? `it does not parse: ${error.message}` : checkNode(script, prefixes);
}

/** Another shell reads some of what passed differently: to dash, `ls &>/dev/null rm x` is two commands. */
const REQUIRE_BASH =
  '[ -n "$BASH_VERSION" ] || { echo "Refused: the read-only shell needs bash, and this is $0." >&2; exit 126; }';

/** A checked command as it is run: out of reach of the configuration that could make it do more than read. */
export const hardened = (command: string): string =>
  [REQUIRE_BASH, "unset RIPGREP_CONFIG_PATH", GIT_WRAPPER, command].join("\n");
