import * as Schema from "effect/Schema";

/**
 * `null` leaves bash open. Otherwise bash is safe bash, and a command must also start with one entry of every
 * list: one list for each restriction such as `Bash(git diff:*)` that applies.
 */
export const ShellLimit = Schema.NullOr(Schema.Array(Schema.Array(Schema.String)));
export type ShellLimit = typeof ShellLimit.Type;
