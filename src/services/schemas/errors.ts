import * as Schema from "effect/Schema";

/** A call that cannot be carried out. The message names the cause and, where there are any, the valid choices. */
export class Refusal extends Schema.TaggedError<Refusal, { readonly brand: unique symbol }>()("Refusal", {
  message: Schema.String,
}) {}

/** A child could not be started, or died. */
export class ChildError extends Schema.TaggedError<ChildError, { readonly brand: unique symbol }>()("ChildError", {
  message: Schema.String,
}) {}

export const refuse = (message: string): Refusal => new Refusal({ message });

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
