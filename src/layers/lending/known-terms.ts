// Nothing is a secret that a model has written or been sent. All of this lasts for the process, as children do.

import type { AgentSession, Extension, SessionEntry } from "@earendil-works/pi-coding-agent";
import { field } from "../../services/rules/field.ts";
import { CONTEXT_HOOKS, TEXT_HOOKS } from "../../services/rules/plan/extensions.ts";
import { textsIn } from "../../services/rules/run/hidden-text.ts";
import { termsIn } from "../../services/rules/run/terms.ts";

const known = new Set<string>();
/** The session has these, although its model was not sent them. */
const withheld = new Set<string>();
/** The entries and requests whose terms are among the known. */
const counted = new WeakSet<object>();
let lastRequest: ReadonlyArray<unknown> = [];

function count(value: unknown): void {
  for (const term of termsIn(textsIn(value))) known.add(term);
}

function countOnce(source: object, value: unknown): void {
  if (!counted.has(source)) count(value);
  counted.add(source);
}

/** A request has what hooks have added, which the session does not. */
export function noteRequest(messages: ReadonlyArray<unknown>): void {
  lastRequest = messages;
}

export function noteWithheld(terms: ReadonlySet<string>): void {
  for (const term of terms) withheld.add(term);
}

/** A running guard may keep some of a child's call for its result hook. */
export function noteCall(guards: ReadonlyArray<Extension>, call: unknown): void {
  const mayKeep = ({ handlers }: Extension): boolean =>
    handlers.has("tool_call") && TEXT_HOOKS.some((hook) => handlers.has(hook));
  if (guards.some(mayKeep)) count(call);
}

const sentOf = (entry: SessionEntry): unknown =>
  entry.type === "custom_message" ? entry.content : entry.type === "message" && entry.message;

/** Whether the texts have a term that the extension may be keeping from the parent's model. */
export function hasUnknownTerm(session: AgentSession, { handlers }: Extension, texts: ReadonlyArray<string>): boolean {
  const terms = termsIn(texts);
  if (!terms.isDisjointFrom(withheld)) return true;
  if (terms.isSubsetOf(known)) return false;

  const entries = session.sessionManager.getEntries();
  const answered = entries.findLastIndex((entry) => field(sentOf(entry), "role") === "assistant") + 1;
  // Only a `context` hook can still hide what is waiting to be sent.
  const waiting = CONTEXT_HOOKS.some((hook) => handlers.has(hook)) ? [] : entries.slice(answered);
  const sought = terms.difference(termsIn(textsIn(waiting.map(sentOf))));
  count(session.systemPrompt);
  countOnce(lastRequest, lastRequest);
  // A session may be very long, so it is read from its end, and only until all are found.
  for (const entry of entries.slice(0, answered).reverse()) {
    if (sought.isSubsetOf(known)) break;
    countOnce(entry, sentOf(entry));
  }
  return !sought.isSubsetOf(known);
}
