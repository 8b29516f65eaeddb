import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";

/** A question from one of a child's extensions, in the words of Pi's RPC protocol. */
export const Dialog = Schema.Struct({
  method: Schema.Literals(["select", "confirm", "input", "editor"]),
  title: Schema.String,
  message: Schema.optional(Schema.String),
  options: Schema.optional(Schema.Array(Schema.String)),
  placeholder: Schema.optional(Schema.String),
  prefill: Schema.optional(Schema.String),
  timeout: Schema.optional(Schema.Finite),
});
export type Dialog = typeof Dialog.Type;

/** `undefined` declines. */
export type Answer = string | boolean | undefined;

export class Dialogs extends Context.Service<
  Dialogs,
  {
    /** Holds a child's question until the human turns to it. */
    raise(id: string, dialog: Dialog): Effect.Effect<Answer>;
    /** Puts the child's oldest open question to the human. */
    present(id: string): Effect.Effect<void>;
  }
>()("subagent-inbox/Dialogs") {}
