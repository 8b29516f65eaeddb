// A child's own instance of a redactor knows only what the extension had stored when the child started. The running
// one may have been taught since, or may keep its secrets in memory. So it goes over what the child's model is sent
// too. No other running extension does, because its hooks would then follow two conversations.

import { existsSync } from "node:fs";
import type { AgentSession, Extension, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { wordsTakenOut } from "../../services/rules/run/hidden-text.ts";
import { attempt, type ChildError } from "../../services/schemas/errors.ts";
import type { Loan } from "../../services/support/lending.ts";
import type { Copy, Pass } from "../../services/support/parent-link.ts";
import { withMembers } from "../pi/internals/contexts.ts";
import { type Dispatcher, runnerFor, silentUi } from "../pi/internals/handlers.ts";
import { isInside } from "../system/files.ts";
import type { Memory } from "../system/hook-memory.ts";
import { inWorktree } from "../system/parent-view.ts";
import { isTaughtByUser, teachersOf, tryableMemory } from "./drift.ts";
import { classify, isNamedRedactor, isPruner, lentExtensions, shortNameOf } from "./extensions.ts";
import { askAbout, readAnswers } from "./redactor-answers.ts";
import { mayHaveSecret } from "./secrets.ts";

/** A result or a conversation on its way to a child's model. */
export interface Check<A> extends Pass {
  readonly hooks: ReadonlyArray<string>;
  /** What these hooks make of it, or of what it was before the child's own instances changed it. */
  emit(hooks: Dispatcher, isOriginal?: boolean): Promise<A>;
  /** The parts of that which the model is sent. */
  sent(value: A): ReadonlyArray<unknown>;
}

/** The running extension stands in where the child has no instance that has seen all else, unless it is a pruner. */
const standsIn = (extension: Extension, { instances }: Pass): boolean =>
  instances !== undefined &&
  !instances.includes(extension.resolvedPath) &&
  classify(extension).needsInstance &&
  !isPruner(extension);

/** An instance in a worktree has not seen the files that stayed in the checkout, such as one that lists secrets. */
export const namesUncopiedFile = (input: Record<string, unknown>, copies: ReadonlyArray<Copy>): boolean =>
  copies.some(({ root }) =>
    typeof input.path === "string"
      ? isInside(root, input.path) && !existsSync(inWorktree(input.path, copies))
      : JSON.stringify(input).includes(root),
  );

/** Whether running hooks that only read would hide something that the child's own instances have left. */
async function wouldHide<A>(
  session: AgentSession,
  extension: Extension,
  { values }: Memory,
  { emit, sent, isUnchanged }: Check<A>,
  ctx: ExtensionContext,
): Promise<boolean> {
  const quiet = withMembers(ctx, { ui: silentUi(), hasUI: false, abort() {}, shutdown() {} });
  const through = async (extensions: Extension[], isOriginal = false): Promise<ReadonlyArray<unknown>> =>
    sent(await emit(runnerFor(extensions, quiet), isOriginal));
  const texts = values.filter((value) => typeof value === "string");
  // As plan mode does, it may drop its own notes.
  const isItsOwn = (type: string): boolean =>
    texts.some((text) => text === type || text.includes(`"${type}"`) || text.includes(`'${type}'`));
  const now = await through([]);
  const hidden = wordsTakenOut(now, await through([extension]), isItsOwn);
  if (hidden.size === 0 || isUnchanged) return hidden.size > 0;
  // A hook that shortens would shorten again what its twin has left. So what counts is what it leaves the first time.
  const once = await through([extension], true);
  const left = hidden.intersection(wordsTakenOut(now, once, isItsOwn));
  if (left.size === 0 || teachersOf(session, extension).size > 0) return left.size > 0;
  return !left.isDisjointFrom(wordsTakenOut(await through([], true), once, isItsOwn));
}

/** Whether an extension that does not say so has to go over the text. Gives `undefined` if only the user can tell. */
const isNeeded = Effect.fnUntraced(function* <A>(
  session: AgentSession,
  extension: Extension,
  check: Check<A>,
  ctx: ExtensionContext,
) {
  const memory = tryableMemory(session, extension);
  if (!memory) {
    // A hook that keeps state changes with its conversation all the time, so a change counts only if it is the user's.
    if (isTaughtByUser(extension) && !check.isUnchanged) return undefined;
    const { notHeld } = check;
    const parts = async (): Promise<ReadonlyArray<unknown>> => check.sent(await check.emit(runnerFor([], ctx)));
    return notHeld && (yield* attempt(() => mayHaveSecret(session, extension, parts, notHeld))) ? undefined : false;
  }
  if (check.instances || !(yield* attempt(() => wouldHide(session, extension, memory, check, ctx)))) return false;
  // What the user alone has set for each result holds for a child's. All else may be about the parent's conversation.
  const teachers = [...teachersOf(session, extension)];
  return teachers.join() === "user" && check.hooks.includes("tool_result") ? true : undefined;
});

/** Gives a test for the running extensions that must go over the text. */
export const chooseRedactors = Effect.fnUntraced(function* <A>(
  session: AgentSession,
  loan: Loan,
  check: Check<A>,
  ctx: ExtensionContext,
): Effect.fn.Return<(extension: Extension) => boolean, ChildError> {
  const candidates = lentExtensions(session, loan.excluded).filter(({ handlers }) =>
    check.hooks.some((hook) => handlers.has(hook)),
  );
  const answers = candidates.length > 0 ? yield* readAnswers : {};
  const isKnown = (extension: Extension): boolean => answers[extension.path] ?? isNamedRedactor(extension);
  const needed = new Set<string>();
  for (const extension of candidates) {
    if (answers[extension.path] === false || isNamedRedactor(extension)) continue;
    // An unchanged text is still tried, because a yes may have come since it was first checked.
    if (isKnown(extension) && !check.isUnchanged) continue;
    const verdict = (yield* isNeeded(session, extension, check, ctx)) ?? answers[extension.path];
    if (verdict) needed.add(extension.path);
    if (verdict !== undefined) continue;
    yield* askAbout(extension.path, shortNameOf(extension), loan.observer);
    // The user may have taught any of them meanwhile.
    return yield* chooseRedactors(session, loan, { ...check, isUnchanged: false }, ctx);
  }
  return (extension) =>
    needed.has(extension.path) || (!check.isUnchanged && (isKnown(extension) || standsIn(extension, check)));
});
