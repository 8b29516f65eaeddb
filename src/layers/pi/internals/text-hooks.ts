// Pi does not say what each hook has made of a text. Relies on each result and request going through the runner's
// `emitToolResult` and `emitContext`, and on `pi.on` keeping an extension's `handler` inside a closure of its own.
import type { AgentSession, Extension } from "@earendil-works/pi-coding-agent";
import * as Result from "effect/Result";
import { CONTEXT_HOOKS, TEXT_HOOKS } from "../../../services/rules/plan/extensions.ts";
import { withInspector } from "../../system/closures.ts";
import { type Handler, withWrappedHandlers } from "./handlers.ts";

const registered = new WeakMap<Handler, unknown>();

/** Pi's closure can see all of Pi's bundle, which is slow to inspect. So it is opened only once. */
const unwrap = (wrapper: Handler): unknown =>
  Result.getOrUndefined(Result.try(() => withInspector(({ scopesOf }) => scopesOf(wrapper)[0]?.handler))) ?? wrapper;

/** The functions as the extension wrote them. */
export const textHooksOf = ({ handlers }: Extension): unknown[] =>
  TEXT_HOOKS.flatMap((hook) => handlers.get(hook) ?? []).map((hook) => registered.getOrInsertComputed(hook, unwrap));

type Parts = ReadonlyArray<unknown>;

/** Is given what a hook is about to get, and then what it has left. It must copy, since a hook may edit in place. */
export type TextWatcher = (extension: Extension, before: Parts) => (after: Parts) => void;

const watched =
  (member: "content" | "messages", watcher: TextWatcher) =>
  (handler: Handler, extension: Extension): Handler =>
  async (event, ctx) => {
    const given = event as Record<typeof member, Parts>;
    const onEnd = watcher(extension, given[member]);
    const result = (await handler(event, ctx)) as Partial<typeof given> | undefined;
    onEnd([result?.[member] ?? given[member]].flat());
    return result;
  };

/** Lasts until the next reload, which makes a new runner. */
export function watchTextHooks(
  { extensionRunner: runner }: AgentSession,
  onResult: TextWatcher,
  onRequest: TextWatcher,
): void {
  const { emitToolResult, emitContext } = runner;
  runner.emitToolResult = (event) =>
    emitToolResult.call(withWrappedHandlers(runner, ["tool_result"], watched("content", onResult)), event);
  runner.emitContext = (messages) =>
    emitContext.call(withWrappedHandlers(runner, CONTEXT_HOOKS, watched("messages", onRequest)), messages);
}
