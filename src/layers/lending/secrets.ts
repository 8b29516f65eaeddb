// A hook that keeps state cannot be tried on a child's text. What it would hide shows in two other ways: it has hidden
// that from the parent's model, or it has it in memory. Nothing is a secret that a model has written or been sent.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { AgentSession, Extension, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as Predicate from "effect/Predicate";
import { field } from "../../services/rules/field.ts";
import { TEXT_HOOKS } from "../../services/rules/plan/extensions.ts";
import { termsHidden, termsIn, textsIn } from "../../services/rules/run/hidden-text.ts";
import type { Pass } from "../../services/support/parent-link.ts";
import { textHooksOf, watchTextHooks } from "../pi/internals/text-hooks.ts";
import { type Held, holdingsOf } from "../system/hook-memory.ts";
import { matchInTime } from "../system/time-limit.ts";
import { isPruner } from "./extensions.ts";

/** By the path of the extension and for the whole process, because children go on through a reload. */
const hiddenBy = new Map<string, Set<string>>();
/** The session still has these, although its model was not sent them. */
const hiddenInRequests = new Set<string>();
const writtenByChildren = new Set<string>();

function remember({ path }: Extension, terms: ReadonlySet<string>): void {
  for (const term of terms) hiddenBy.getOrInsertComputed(path, () => new Set()).add(term);
}

export function watchSecrets(session: AgentSession): void {
  const loadedAt = Date.now();

  /** What a hook takes out of the others has been sent once, as with all that a pruner removes. */
  function unsent(messages: ReadonlyArray<unknown>, extension: Extension): string[] {
    const since = isPruner(extension) ? 0 : loadedAt;
    const answered = messages.findLastIndex(
      (message) => field(message, "role") === "assistant" && Number(field(message, "timestamp")) >= since,
    );
    // As plan mode does, it may drop its own notes.
    return textsIn(messages.slice(answered + 1).filter((message) => field(message, "customType") === undefined));
  }

  watchTextHooks(
    session,
    (extension, content) => {
      const before = textsIn(content);
      return (after) => remember(extension, termsHidden(before, textsIn(after)));
    },
    (extension, messages) => {
      const before = unsent(messages, extension);
      return (after) => {
        if (termsHidden(before, unsent(after, extension)).size === 0) return;
        const terms = termsHidden(before, textsIn(after));
        for (const term of terms) hiddenInRequests.add(term);
        remember(extension, terms);
      };
    },
  );
}

/** A running guard may keep some of a child's call for its result hook. */
export function noteCall(guards: ReadonlyArray<Extension>, call: unknown): void {
  const mayKeep = ({ handlers }: Extension): boolean =>
    handlers.has("tool_call") && TEXT_HOOKS.some((hook) => handlers.has(hook));
  if (guards.some(mayKeep)) for (const term of termsIn(textsIn(call))) writtenByChildren.add(term);
}

const sentIn = new WeakMap<AgentSession, { readonly terms: Set<string>; entries: number }>();

function sentOf(entry: SessionEntry): unknown {
  if (entry.type === "custom_message") return entry.content;
  return entry.type === "message" && !field(entry.message, "excludeFromContext") ? entry.message : undefined;
}

/** Gives a test for whether a text has a term that no model knows. */
function unknownTo(session: AgentSession): (text: string) => boolean {
  const sent = sentIn.getOrInsertComputed(session, () => ({ terms: termsIn([session.systemPrompt]), entries: 0 }));
  const entries = session.sessionManager.getEntries();
  const answered = entries.findLastIndex((entry) => field(sentOf(entry), "role") === "assistant") + 1;
  for (const term of termsIn(textsIn(entries.slice(sent.entries, answered).map(sentOf)))) sent.terms.add(term);
  sent.entries = answered;
  const isKnown = (term: string): boolean =>
    !hiddenInRequests.has(term) && (sent.terms.has(term) || writtenByChildren.has(term));
  return (text) => !termsIn([text]).values().every(isKnown);
}

/** To look for each of more in a long text would hold Pi up. */
const MOST_SEARCHES = 100;

function foundIn(text: string, wanted: ReadonlyArray<string>): string[] {
  const terms = wanted.length > MOST_SEARCHES ? termsIn([text]) : undefined;
  return wanted.filter((one) => (!terms || termsIn([one]).isSubsetOf(terms)) && text.includes(one));
}

const matchesOf = (pattern: RegExp, text: string): string[] =>
  text.match(new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, "")}g`)) ?? [];

const large = new WeakMap<Extension, { readonly held: ReadonlyArray<Held>; readonly leaf: string | null }>();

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
  const isUnknown = unknownTo(session);
  const text = textsIn(await parts()).join("\n");
  if (foundIn(text, hidden).some(isUnknown)) return true;

  // Most of what extensions remember is paths.
  const isPath = (one: string): boolean => existsSync(resolve(session.sessionManager.getCwd(), one));
  const texts = foundIn(text, held.filter(Predicate.isString)).filter((one) => isUnknown(one) && !isPath(one));
  const suspects = [...texts, ...held.filter((one) => one instanceof RegExp)];
  const own = new Set(suspects.length > 0 ? await notHeld(extension.resolvedPath, suspects.map(String)) : []);
  const matches = (one: Held): boolean =>
    own.has(String(one)) && (Predicate.isString(one) || matchesOf(one, text).some(isUnknown));
  const whenSlow = (): boolean => true;
  return own.size > 0 && matchInTime(() => suspects.some(matches), whenSlow);
}
