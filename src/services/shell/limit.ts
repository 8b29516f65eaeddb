import * as Schema from "effect/Schema";

/** `null` leaves bash open. Otherwise a parser reads each command before it runs. */
export const ShellLimit = Schema.NullOr(
  Schema.Struct({
    /** A command must start with one entry of every list: one list for each `Bash(npm test:*)` rule that applies. */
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
