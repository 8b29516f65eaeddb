// Finds out whether an extension hides anything, by showing its hooks what the user may have taught it to hide.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { contentText } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { type Dispatcher, silentUi } from "../pi/internals/handlers.ts";
import { asParent, type Borrower, onBehalfOf } from "../pi/internals/redirect.ts";
import { questionUi } from "./question-ui.ts";

/** A shorter word may be anywhere in a message by chance. */
const longWordsIn = (text: string): string[] => text.match(/\S{4,}/g) ?? [];

const textsOf = (message: AgentMessage): string[] =>
  "content" in message && message.role !== "system" ? [contentText(message.content)] : [];

/** Shows hooks a text as a command's output. Gives what they leave of it, and all else that they would have sent. */
async function probe(
  text: string,
  hooks: Dispatcher,
  conversation: ReadonlyArray<AgentMessage>,
): Promise<{ readonly left: string; readonly rest: Set<string> }> {
  const call = { toolCallId: "subagent-probe", toolName: "bash", isError: false } as const;
  const printed = [{ type: "text", text } as const];
  const event = {
    ...call,
    type: "tool_result",
    details: undefined,
    input: { command: "true" },
    content: printed,
  } as const;
  const content = (await hooks.emitToolResult(event))?.content ?? printed;
  // It comes after the user's own conversation, so a hook that follows that one does not lose its place.
  const message = { ...call, role: "toolResult", content, timestamp: Date.now() } as AgentMessage;
  const sent = await hooks.emitContext([...conversation, message]);
  const found = sent.findLast((one) => one.role === "toolResult" && one.toolCallId === call.toolCallId);
  const [left = text] = found ? textsOf(found) : [];
  const others = sent.filter((one) => one !== found).flatMap(textsOf);
  // A hook may have laid the text out anew, and no part of it is a note.
  const isOwn = (line: string): boolean => !longWordsIn(text).some((word) => line.includes(word));
  const beside = left.includes(text) ? left.replace(text, "") : left.split("\n").filter(isOwn).join("\n");
  return { left, rest: new Set([...others, beside.trim()]) };
}

/** The user is not asked about a text that no tool printed. An extension that would ask is keeping it from the model. */
export async function hides(sample: string, hooks: Dispatcher, session: AgentSession): Promise<boolean> {
  let hasAsked = false;
  const ui = questionUi(silentUi(), async () => {
    hasAsked = true;
    return undefined;
  });
  const conversation = [...session.messages];
  const show = (): ReturnType<typeof probe> => {
    const nobody: Borrower = { ui, message() {}, entry() {}, hasEnded: () => nobody.ui === undefined };
    return onBehalfOf(nobody, () => probe(sample, hooks, conversation)).finally(() => {
      nobody.ui = undefined;
    });
  };
  const first = await show();
  if (hasAsked || longWordsIn(sample).some((word) => !first.left.includes(word))) return true;
  const known = new Set([...conversation.flatMap(textsOf), ""]);
  const added = first.rest.difference(known);
  if (added.size === 0) return false;
  // What a hook adds only once, such as a note that the user has queued, was meant for the agent. A clock is no note.
  const again = await show();
  const isSteady = again.rest.isSubsetOf(first.rest.union(known));
  const content = isSteady ? [...added.difference(again.rest)].join("\n\n") : "";
  const note = { customType: "extension_message", content, display: false };
  if (content) await asParent(() => session.sendCustomMessage(note, { deliverAs: "nextTurn" }));
  return false;
}
