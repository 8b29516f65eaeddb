// A hook that keeps state cannot be tried on a child's text. What it would hide shows in two other ways: it has hidden
// that from the parent's model, or it has it in memory.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { AgentSession, Extension } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import * as Result from "effect/Result";
import { field } from "../../services/rules/field.ts";
import { textsIn } from "../../services/rules/run/hidden-text.ts";
import { foundIn, termsHidden, termsIn } from "../../services/rules/run/terms.ts";
import type { Pass } from "../../services/support/parent-link.ts";
import { textHooksOf, watchTextHooks } from "../pi/internals/text-hooks.ts";
import { type Held, holdingsOf } from "../system/hook-memory.ts";
import { matchInTime } from "../system/time-limit.ts";
import { isPruner } from "./extensions.ts";
import { hasUnknownTerm, noteRequest, noteWithheld } from "./known-terms.ts";
import { sourcesOf } from "./sources.ts";

/** By the path of the extension and for the whole process, because children go on through a reload. */
const hiddenBy = new Map<string, Set<string>>();

function remember({ path }: Extension, terms: ReadonlySet<string>): void {
  for (const term of terms) hiddenBy.getOrInsertComputed(path, () => new Set()).add(term);
}

/**
 * The texts that follow the model's last answer. What a hook takes out of the others has been sent once, unless it was
 * also hidden from an earlier process.
 */
function unsent(messages: ReadonlyArray<unknown>, extension: Extension): string[] {
  const since = isPruner(extension) ? 0 : performance.timeOrigin;
  const answered = messages.findLastIndex(
    (message) => field(message, "role") === "assistant" && Number(field(message, "timestamp")) >= since,
  );
  return textsIn(messages.slice(answered + 1));
}

export function watchSecrets(session: AgentSession): void {
  watchTextHooks(session, {
    result(extension, content) {
      const before = textsIn(content);
      return (after) => remember(extension, termsHidden(before, textsIn(after)));
    },
    request(extension, messages) {
      const before = unsent(messages, extension);
      return (after) => {
        const gone = termsHidden(before, unsent(after, extension));
        // The hook may only have moved them.
        const terms = gone.size > 0 ? gone.difference(termsIn(textsIn(after))) : gone;
        noteWithheld(terms);
        remember(extension, terms);
      };
    },
    sent: noteRequest,
  });
}

const large = new WeakMap<Extension, { readonly held: ReadonlyArray<Held>; readonly leaf: string | null }>();
const quoted = new WeakMap<Extension, Set<string>>();

const quotedWordsOf = ({ resolvedPath }: Extension): Set<string> =>
  new Set(sourcesOf(resolvedPath).flatMap(({ source }) => source().match(/(?<=["'`])[a-z]+(?=["'`])/g) ?? []));

/** A large extension is read again only when the parent's session has moved on. */
function heldBy({ sessionManager }: AgentSession, extension: Extension): ReadonlyArray<Held> {
  // What a pruner has in memory is the parent's conversation.
  if (isPruner(extension)) return [];
  const leaf = sessionManager.getLeafId();
  const last = large.get(extension);
  if (last?.leaf === leaf) return last.held;
  const { held, isLarge } = holdingsOf(textHooksOf(extension));
  if (isLarge) large.set(extension, { held, leaf });
  return held;
}

/** Most of what extensions remember is paths, and states such as "running", which their source spells out. */
function isOrdinary({ sessionManager }: AgentSession, extension: Extension, held: string): boolean {
  if (existsSync(resolve(sessionManager.getCwd(), held))) return true;
  if (!/^[a-z]*$/.test(held)) return false;
  const words = (): Set<string> => quoted.getOrInsertComputed(extension, quotedWordsOf);
  return large.has(extension) || Result.getOrUndefined(Result.try(words))?.has(held) === true;
}

/** A pattern that takes too long is taken to match all. */
const matchesOf = (pattern: RegExp, text: string): string[] =>
  matchInTime<string[]>(
    () => text.match(new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, "")}g`)) ?? [],
    () => [text],
  );

/** Whether the text that a child's own instances have left has a secret that the running extension knows. */
export async function mayHaveSecret(
  session: AgentSession,
  extension: Extension,
  parts: () => Promise<ReadonlyArray<unknown>>,
  notHeld: NonNullable<Pass["notHeld"]>,
): Promise<boolean> {
  const hidden = [...(hiddenBy.get(extension.path) ?? [])];
  const held = heldBy(session, extension);
  if (hidden.length + held.length === 0) return false;
  const text = textsIn(await parts()).join("\n");
  if (hasUnknownTerm(session, extension, foundIn(text, hidden))) return true;

  const texts = foundIn(text, held.filter(Predicate.isString)).filter((one) => !isOrdinary(session, extension, one));
  const suspects = [...texts, ...held.filter((one) => one instanceof RegExp)];
  const own = new Set(suspects.length > 0 ? await notHeld(extension.resolvedPath, suspects.map(String)) : []);
  const found = suspects
    .filter((one) => own.has(String(one)))
    .flatMap((one) => (Predicate.isString(one) ? one : matchesOf(one, text)));
  return hasUnknownTerm(session, extension, found);
}
