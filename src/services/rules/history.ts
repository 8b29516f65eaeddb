import type { Message } from "../schemas/transcript.ts";

/** A note that started a turn leaves a stand-in, because providers refuse a reply that follows no message. */
function withoutNotes(conversation: ReadonlyArray<Message>): Message[] {
  const kept: Message[] = [];
  for (const message of conversation.filter(({ role }) => role !== "system")) {
    if (message.role !== "custom" || !message.customType.startsWith("subagent_")) kept.push(message);
    else if ((kept.at(-1)?.role ?? "assistant") === "assistant")
      kept.push({ ...message, content: "(An automatic note.)", display: false });
  }
  return kept;
}

/**
 * A conversation as another run inherits it. The heir has its own system prompt, tools and inbox. Calls that
 * were still open, such as the one that spawned it, get a result, because providers refuse them without one.
 */
export function inherit(conversation: ReadonlyArray<Message>): Message[] {
  const messages = withoutNotes(conversation);
  const at = messages.findLastIndex((message) => message.role !== "toolResult");
  const last = messages[at];
  if (last?.role !== "assistant" || last.stopReason !== "toolUse") return messages;
  const answered = new Set(messages.slice(at).map((message) => message.role === "toolResult" && message.toolCallId));
  for (const part of last.content) {
    if (part.type !== "toolCall" || answered.has(part.id)) continue;
    messages.push({
      role: "toolResult",
      toolCallId: part.id,
      toolName: part.name,
      content: [{ type: "text", text: "This call had not finished when the conversation was handed over." }],
      isError: false,
      timestamp: last.timestamp,
    });
  }
  return messages;
}
