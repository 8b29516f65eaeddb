// A child's own instance of a redactor knows only what the extension had stored when the child started. The running
// one may have been taught since, or may keep its secrets in memory. So it goes over what the child's model is sent
// too. No other running extension does, because its hooks would then follow two conversations.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { AgentSession, Extension } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Semaphore from "effect/Semaphore";
import { CONTEXT_HOOKS, presentsAsRedactor } from "../../services/rules/plan/extensions.ts";
import type { Copy } from "../../services/support/parent-link.ts";
import { typedTexts } from "../pi/internals/commands.ts";
import { contextOf } from "../pi/internals/contexts.ts";
import { isInside } from "../system/files.ts";
import { inWorktree } from "../system/parent-view.ts";
import type { Borrowing } from "./borrowing.ts";
import { classify, lentExtensions, namesOf } from "./extensions.ts";
import { hides } from "./probe.ts";

const HOOKS = ["tool_result", ...CONTEXT_HOOKS];
/** As in `\d{4}` or `[a-z]+`. Such a pattern does not match its own text, so a probe would not show it at work. */
const PATTERN = /(\\[dw]|\])[+*{]|\\d\\d/;

/** The paths of the extensions that the user has given something to hide. */
const taught = new Set<string>();
/** Children that ask at the same time wait for one answer. */
const probing = Semaphore.makeUnsafe(1);

const isPruner = (extension: Extension): boolean => Object.values(classify(extension).tools).includes("context");

function isRedactor(extension: Extension): boolean {
  if (taught.has(extension.path)) return true;
  const commands = [...extension.commands.values()];
  // The folders above it are not its name.
  const names = [...namesOf(extension).map((name) => basename(name)), ...commands.map(({ name }) => name)];
  return presentsAsRedactor(
    names,
    commands.map(({ description = "" }) => description),
  );
}

/**
 * Whether the running extension must go over a child's text. `instances` are those of which the child has one that has
 * seen all else. For any other the running one stands in, unless it is a pruner. Without a list, none stands in.
 */
export function mustCheck(extension: Extension, instances: ReadonlyArray<string> | undefined): boolean {
  if (isRedactor(extension)) return true;
  if (!instances || instances.includes(extension.resolvedPath)) return false;
  return classify(extension).needsInstance && !isPruner(extension);
}

/** An instance in a worktree has not seen the files that stayed in the checkout, such as one that lists secrets. */
export const namesUncopiedFile = (input: Record<string, unknown>, copies: ReadonlyArray<Copy>): boolean =>
  copies.some(({ root }) =>
    typeof input.path === "string"
      ? isInside(root, input.path) && !existsSync(inWorktree(input.path, copies))
      : JSON.stringify(input).includes(root),
  );

/** Finds the redactors whose names do not say so, among the extensions whose commands the user has run. */
export const findRedactors = Effect.fnUntraced(function* (session: AgentSession, borrowing: Borrowing) {
  for (const [path, typed] of [...typedTexts]) {
    const isUnknown = (extension: Extension): boolean =>
      extension.path === path && !isRedactor(extension) && classify(extension).needsInstance;
    const unknown = lentExtensions(session, []).find(isUnknown);
    const hasPattern = !!unknown && !isPruner(unknown) && typed.some((text) => PATTERN.test(text));
    const probe = borrowing.guard(HOOKS, contextOf(session), (hooks) => hides(typed, hooks, session), isUnknown);
    const isTaught = unknown ? hasPattern || (yield* probe) : false;
    if (isTaught) taught.add(path);
    // This child does without the extension, and a later one may not.
    if (isTaught !== undefined && typedTexts.get(path) === typed) typedTexts.delete(path);
  }
}, probing.withPermit);
