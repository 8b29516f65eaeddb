import * as Schema from "effect/Schema";

/** A question from an extension, in the words of Pi's RPC protocol. */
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

/** A question that an extension draws itself. It holds the arguments of its call to `ui.custom`. */
export interface CustomDialog {
  readonly method: "custom";
  readonly title: string;
  readonly call: ReadonlyArray<unknown>;
}

export type Question = Dialog | CustomDialog;

/** `undefined` declines. A custom dialog may answer with anything. */
export type Answer = unknown;
