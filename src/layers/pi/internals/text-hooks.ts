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
type HookWatcher = (extension: Extension, before: Parts) => (after: Parts) => void;

interface TextWatcher {
  readonly result: HookWatcher;
  readonly request: HookWatcher;
  /** Is given a request when all hooks have gone over it. */
  sent(messages: Parts): void;
}

/** Pi drops the change of a hook that throws, so the watcher must not. */
const watched =
  (member: "content" | "messages", watcher: HookWatcher) =>
  (handler: Handler, extension: Extension): Handler =>
  async (event, ctx) => {
    const given = event as Record<typeof member, Parts>;
    const started = Result.try(() => watcher(extension, given[member]));
    const result = (await handler(event, ctx)) as Partial<typeof given> | undefined;
    Result.try(() => Result.getOrThrow(started)(result?.[member] ?? given[member]));
    return result;
  };

/** Lasts until the next reload, which makes a new runner. */
export function watchTextHooks({ extensionRunner: runner }: AgentSession, watcher: TextWatcher): void {
  const { emitToolResult, emitContext } = runner;
  runner.emitToolResult = (event) =>
    emitToolResult.call(withWrappedHandlers(runner, ["tool_result"], watched("content", watcher.result)), event);
  runner.emitContext = async (given) => {
    const hooks = withWrappedHandlers(runner, CONTEXT_HOOKS, watched("messages", watcher.request));
    const messages = await emitContext.call(hooks, given);
    if (CONTEXT_HOOKS.some((hook) => runner.hasHandlers(hook))) watcher.sent(messages);
    return messages;
  };
}
