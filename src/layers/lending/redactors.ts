// A child's own instance of a redactor knows only what the extension had stored when the child started. The running
// one may have been taught since, or may keep its secrets in memory. So it goes over what the child's model is sent
// too. No other running extension does, because its hooks would then follow two conversations.

import { existsSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { AgentSession, Extension } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Semaphore from "effect/Semaphore";
import { CONTEXT_HOOKS, presentsAsRedactor } from "../../services/rules/plan/extensions.ts";
import type { Copy } from "../../services/support/parent-link.ts";
import { typedTexts } from "../pi/internals/commands.ts";
import { contextOf, withMembers } from "../pi/internals/contexts.ts";
import { isInside, resolvePath } from "../system/files.ts";
import { inWorktree } from "../system/parent-view.ts";
import type { Borrowing } from "./borrowing.ts";
import { classify, lentExtensions, namesOf } from "./extensions.ts";
import { hides } from "./probe.ts";

const HOOKS = ["tool_result", ...CONTEXT_HOOKS];
/** As in `\d{4}` or `[a-z]+`. Such a pattern does not match its own text, so a probe would not show it at work. */
const PATTERN = /(\\[dw]|\])[+*{]|\\d\\d/;
/** Neither code nor prose. */
const DATA_FILE = /^\.|^[^.]+$|\.(env|txt|json|ya?ml|toml|csv|ini|conf)$/i;
/** A command with no text may switch on rules for what secrets usually look like. None of these is real. */
const USUAL_SECRETS = [
  "someone@example.com 192.0.2.1 PASSWORD=example-password AKIAIOSFODNN7EXAMPLE",
  ...["sk-ant-api03-", "sk-", "ghp_"].map((prefix) => prefix + "Example00".repeat(4)),
].join(" ");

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

const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile();

/** Whether the text gives secrets in a way that a probe would not show: as a pattern, or as a file that lists them. */
const givesSecrets = (text: string, cwd: string): boolean =>
  PATTERN.test(text) ||
  [text, ...text.split(/\s+/)]
    .map((word) => word.replace(/^@|["']/g, ""))
    .some((name) => DATA_FILE.test(basename(name)) && isFile(resolvePath(cwd, name)));

/** Gives `undefined` if the child does without the extension, so that it cannot be tried. */
const wasTaught = Effect.fnUntraced(function* (
  extension: Extension,
  typed: ReadonlyArray<string>,
  session: AgentSession,
  borrowing: Borrowing,
) {
  const ctx = withMembers(contextOf(session), { abort() {}, shutdown() {} });
  if (!isPruner(extension) && typed.some((text) => givesSecrets(text, ctx.cwd))) return true;
  // A guard may lock Pi down once it has seen a key.
  const takesKeys = !isPruner(extension) && !extension.handlers.has("tool_call");
  const sample = [...typed, ...(takesKeys ? [USUAL_SECRETS] : [])].join("\n");
  const isIt = ({ path }: Extension): boolean => path === extension.path;
  return sample !== "" && (yield* borrowing.guard(HOOKS, ctx, (hooks) => hides(sample, hooks, session), isIt));
});

/** Finds the redactors whose names do not say so, among the extensions whose commands the user has run. */
export const findRedactors = Effect.fnUntraced(function* (session: AgentSession, borrowing: Borrowing) {
  for (const [path, typed] of [...typedTexts]) {
    const unknown = lentExtensions(session, []).find(
      (extension) => extension.path === path && !isRedactor(extension) && classify(extension).needsInstance,
    );
    const isTaught = unknown ? yield* wasTaught(unknown, typed, session, borrowing) : false;
    if (isTaught) taught.add(path);
    if (isTaught !== undefined && typedTexts.get(path) === typed) typedTexts.delete(path);
  }
}, probing.withPermit);
