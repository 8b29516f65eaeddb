// What siblings' requests have in common, so that a provider can read it once for all of them.
import type { Context } from "@earendil-works/pi-ai";
import * as Predicate from "effect/Predicate";
import { CHILD_ROLE } from "../../wording/child.ts";
import { field } from "../field.ts";

/** About 4,000 tokens. Less than that is not worth a delay, and some models do not cache it at all. */
const WORTH_SHARING_CHARACTERS = 16_000;

const textOf = (messages: Context["messages"]): string =>
  JSON.stringify(messages.map(({ timestamp: _, ...sent }) => sent));

const ifLarge = (text: string): string | undefined => (text.length >= WORTH_SHARING_CHARACTERS ? text : undefined);

/** Forks share a conversation up to its last reply. The results of that reply's calls can differ between them. */
const lastReplyIn = (messages: ReadonlyArray<unknown>): number =>
  messages.findLastIndex((message) => field(message, "role") === "assistant");

/** A child's own system prompt and tools, if they are large. A fork that keeps its parent's has none of its own. */
export function promptOfSiblings({ messages }: Context): string | undefined {
  const head = textOf(messages.slice(0, 1));
  return head.includes(CHILD_ROLE) ? ifLarge(head) : undefined;
}

/** The part of a child's first request that its siblings send too, if that is large. */
export const startOfSiblings = ({ messages }: Context): string | undefined =>
  ifLarge(textOf(messages.slice(0, Math.max(1, lastReplyIn(messages)))));

const listAt = (holder: unknown, key: string): unknown[] => [field(holder, key) ?? []].flat();

/**
 * Claude's cache is written only at a breakpoint. Pi sets one after the system prompt and one after the task, so the
 * conversation between them gets its own. This changes a payload in Anthropic's, Bedrock's or OpenAI's chat format.
 */
export function markSharedConversation(payload: unknown): void {
  const messages = listAt(payload, "messages");
  const blocks = messages.flatMap((message) => listAt(message, "content"));
  const marked = blocks.findLast((block) => field(block, "cache_control") ?? field(block, "cachePoint"));
  const last = messages
    .slice(0, Math.max(0, lastReplyIn(messages)))
    .findLast((message) => ["user", "tool"].includes(String(field(message, "role"))));
  if (!marked || !Predicate.isObject(last)) return;
  const content = typeof last.content === "string" ? [{ type: "text", text: last.content }] : listAt(last, "content");
  const cache_control = field(marked, "cache_control");
  last.content = cache_control
    ? content.with(-1, Object.assign({}, content.at(-1), { cache_control }))
    : [...content, marked];
  // A request may have four breakpoints. The one after the tools is covered by the one after the system prompt.
  for (const tool of listAt(payload, "tools").filter(Predicate.isObject)) delete tool.cache_control;
}
