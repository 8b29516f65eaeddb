/** Gives the reason why a command may not have these arguments, if there is one. */
export type Rule = (args: ReadonlyArray<string>) => string | undefined;

/** Ends an argument whose text is only known once bash has expanded it. No command holds this character. */
export const UNKNOWN_END = "\0";

interface Options {
  /** Letters, as in `-o` and in a cluster such as `-ro`. */
  readonly short?: string;
  /** Letters that take a value, so that the rest of their cluster holds no options. */
  readonly valued?: string;
  /** Most programs accept any abbreviation of these, so those count too. */
  readonly long?: ReadonlyArray<string>;
  /** Options of their own, which only look like such an abbreviation. */
  readonly except?: ReadonlyArray<string>;
}

function isAmong(arg: string, { short = "", valued = "", long = [], except = [] }: Options): boolean {
  const name = /^--([^=]+)/.exec(arg)?.[1];
  if (name) return !except.includes(name) && long.some((option) => option.startsWith(name));
  const first = arg.startsWith("-") && [...arg].find((letter) => short.includes(letter) || valued.includes(letter));
  return !!first && short.includes(first);
}

/** Looks past `--` too, since that may be the value of another option. */
export const without =
  (options: Options): Rule =>
  (args) => {
    const found = args.find((arg) => isAmong(arg, options));
    return found && `its option ${found} can write or run a program`;
  };

/** The arguments, joined by spaces, must have this form. */
export const only =
  (form: RegExp, usage: string): Rule =>
  (args) =>
    form.test(args.map((arg) => ` ${arg.replace(/\s/g, "_")}`).join("")) ? undefined : `only ${usage} is allowed`;

export const all =
  (...rules: Rule[]): Rule =>
  (args) =>
    rules.map((rule) => rule(args)).find(Boolean);
