// Finds out whether an extension hides anything, by showing its hooks what the user may have taught it to hide.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { contentText } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Dispatcher } from "../pi/internals/handlers.ts";
import { asParent } from "../pi/internals/redirect.ts";
import { contentOf, resolvePath } from "../system/files.ts";

/** A command with no text may switch on rules for what secrets usually look like. None of these is real. */
const USUAL_SECRETS = [
  "someone@example.com 192.0.2.1 PASSWORD=example-password AKIAIOSFODNN7EXAMPLE",
  ...["sk-ant-api03-", "sk-", "ghp_"].map((prefix) => prefix + "Example00".repeat(4)),
].join(" ");
/** Of a file that the user has named. An extension may shorten a longer result without being a redactor. */
const MOST_CHARACTERS = 1000;

/** A shorter word may be anywhere in a message by chance. */
const longWordsIn = (text: string): string[] => text.match(/\S{4,}/g) ?? [];

/** What was typed, the start of the newest file that it names, and the usual secrets. */
async function sampleOf(typed: ReadonlyArray<string>, cwd: string): Promise<string> {
  const names = typed.flatMap((text) => [...text.split(/\s+/), text]).map((name) => name.replace(/^@|["']/g, ""));
  let file = "";
  while (!file && names.length > 0) file = await contentOf(resolvePath(cwd, names.pop() ?? ""));
  return [...typed, file.slice(0, MOST_CHARACTERS), USUAL_SECRETS].filter(Boolean).join("\n");
}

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
  return { left, rest: new Set([...others, left.replace(text, "").trim()]) };
}

export async function hides(typed: ReadonlyArray<string>, hooks: Dispatcher, session: AgentSession): Promise<boolean> {
  const sample = await sampleOf(typed, session.sessionManager.getCwd());
  const conversation = [...session.messages];
  const first = await probe(sample, hooks, conversation);
  if (longWordsIn(sample).some((word) => !first.left.includes(word))) return true;
  const added = first.rest.difference(new Set([...conversation.flatMap(textsOf), ""]));
  if (added.size === 0) return false;
  // What a hook adds only once, such as a note that the user has queued, was meant for the agent.
  const again = await probe(sample, hooks, conversation);
  const content = [...added.difference(again.rest)].join("\n\n");
  const note = { customType: "extension_message", content, display: false };
  if (content) await asParent(() => session.sendCustomMessage(note, { deliverAs: "nextTurn" }));
  return false;
}
