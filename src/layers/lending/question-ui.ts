import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Answer, Dialog, Question } from "../../services/schemas/question.ts";

export type Ask = (question: Question, signal: AbortSignal | undefined) => Promise<Answer>;

/** A user interface that shows nothing, and turns each dialog into a question that waits for the human. */
export function questionUi(silent: ExtensionUIContext, ask: Ask): ExtensionUIContext {
  const answer = (dialog: Dialog, options?: ExtensionUIDialogOptions): Promise<Answer> =>
    ask({ ...dialog, timeout: options?.timeout }, options?.signal);
  const text = (given: Answer): string | undefined => (typeof given === "string" ? given : undefined);
  return {
    ...silent,
    select: (title, choices, options) => answer({ method: "select", title, options: choices }, options).then(text),
    confirm: (title, message, options) =>
      answer({ method: "confirm", title, message }, options).then((given) => given === true),
    input: (title, placeholder, options) => answer({ method: "input", title, placeholder }, options).then(text),
    editor: (title, prefill) => answer({ method: "editor", title, prefill }).then(text),
    custom: <A>(...call: unknown[]) => ask({ method: "custom", title: "", call }, undefined) as Promise<A>,
  };
}
