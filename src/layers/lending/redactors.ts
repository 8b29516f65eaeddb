// A child's own instance of a redactor knows only what the extension had stored when the child started. The running
// one may have been taught since, or may keep its secrets in memory. So it goes over what the child's model is sent
// too. No other running extension does, because its hooks would then follow two conversations.

import { existsSync } from "node:fs";
import type { AgentSession, Extension, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { takesTextOut } from "../../services/rules/run/hidden-text.ts";
import type { Observer } from "../../services/runner.ts";
import { attempt, type ChildError } from "../../services/schemas/errors.ts";
import type { Loan } from "../../services/support/lending.ts";
import type { Copy, Pass } from "../../services/support/parent-link.ts";
import { withMembers } from "../pi/internals/contexts.ts";
import { type Dispatcher, runnerFor, silentUi } from "../pi/internals/handlers.ts";
import { isInside } from "../system/files.ts";
import { inWorktree } from "../system/parent-view.ts";
import { type Drift, driftOf } from "./drift.ts";
import { classify, isNamedRedactor, isPruner, lentExtensions, shortNameOf } from "./extensions.ts";
import type { Memory } from "./hook-memory.ts";
import { askAbout, readAnswers } from "./redactor-answers.ts";

/** A result or a conversation on its way to a child's model. */
export interface Check<A> extends Pass {
  readonly hooks: ReadonlyArray<string>;
  /** What these hooks make of it. */
  emit(hooks: Dispatcher): Promise<A>;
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

async function wouldHide<A>(
  extension: Extension,
  { values }: Memory,
  { emit, sent }: Check<A>,
  ctx: ExtensionContext,
): Promise<boolean> {
  const quiet = withMembers(ctx, { ui: silentUi(), hasUI: false, abort() {}, shutdown() {} });
  const through = async (...extensions: Extension[]): Promise<ReadonlyArray<unknown>> =>
    sent(await emit(runnerFor(extensions, quiet)));
  const texts = values.filter((value) => typeof value === "string");
  const isItsOwn = (type: string): boolean =>
    texts.some((text) => text === type || text.includes(`"${type}"`) || text.includes(`'${type}'`));
  return takesTextOut(await through(), await through(extension), isItsOwn);
}

/** Whether an extension that does not say so has to go over the text. Where that cannot be seen, the user is asked. */
const isNeeded = Effect.fnUntraced(function* <A>(
  extension: Extension,
  { isUsersAlone, tryable }: Drift,
  check: Check<A>,
  ctx: ExtensionContext,
  observer: Observer,
) {
  const ask = askAbout(extension.path, shortNameOf(extension), observer);
  if (!tryable) return !check.isUnchanged && (yield* ask);
  // Hooks are tried only after the child's own instances, which usually leave them nothing to hide.
  if (check.instances || !(yield* attempt(() => wouldHide(extension, tryable, check, ctx)))) return false;
  // What the user has set for each result holds for a child's. Anything else may be about the parent's conversation.
  return (isUsersAlone && check.hooks.includes("tool_result")) || (yield* ask);
});

/** Gives a test for the running extensions that must go over the text. */
export const chooseRedactors = Effect.fnUntraced(function* <A>(
  session: AgentSession,
  { excluded, observer }: Loan,
  check: Check<A>,
  ctx: ExtensionContext,
): Effect.fn.Return<(extension: Extension) => boolean, ChildError> {
  const candidates = lentExtensions(session, excluded).filter(({ handlers }) =>
    check.hooks.some((hook) => handlers.has(hook)),
  );
  const answers = candidates.length > 0 ? yield* readAnswers : {};
  const isKnown = (extension: Extension): boolean => answers[extension.path] ?? isNamedRedactor(extension);
  const needed = new Set<string>();
  for (const extension of candidates) {
    if (answers[extension.path] === false || isNamedRedactor(extension)) continue;
    // An unchanged text is still tried, because a yes may have come since it was first checked.
    if (isKnown(extension) && !check.isUnchanged) continue;
    const drift = driftOf(session, extension, !check.instances);
    if (drift && (yield* isNeeded(extension, drift, check, ctx, observer))) needed.add(extension.path);
  }
  return (extension) =>
    needed.has(extension.path) || (!check.isUnchanged && (isKnown(extension) || standsIn(extension, check)));
});
