// A child's own instance of a redactor knows only what the extension had stored when the child started. The running
// one may have been taught since, or may keep its secrets in memory. So it goes over what the child's model is sent
// too. No other running extension does, because its hooks would then follow two conversations.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { contentText } from "@earendil-works/pi-ai";
import type { AgentSession, Extension } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Semaphore from "effect/Semaphore";
import { CONTEXT_HOOKS, presentsAsRedactor } from "../../services/rules/plan/extensions.ts";
import type { Copy } from "../../services/support/parent-link.ts";
import { typedTexts } from "../pi/internals/commands.ts";
import { contextOf } from "../pi/internals/contexts.ts";
import type { Dispatcher } from "../pi/internals/handlers.ts";
import { asParent } from "../pi/internals/redirect.ts";
import { isInside } from "../system/files.ts";
import { inWorktree } from "../system/parent-view.ts";
import type { Borrowing } from "./borrowing.ts";
import { classify, namesOf } from "./extensions.ts";

const HOOKS = ["tool_result", ...CONTEXT_HOOKS];
/** A shorter word may be anywhere in a message by chance. */
const longWordsIn = (texts: ReadonlyArray<string>): string[] => texts.flatMap((text) => text.match(/\S{4,}/g) ?? []);

/** The paths of the extensions that have been seen to hide something that the user typed for them. */
const seenToHide = new Set<string>();
/** Children that ask at the same time wait for one answer. */
const probing = Semaphore.makeUnsafe(1);

function isRedactor(extension: Extension): boolean {
  if (seenToHide.has(extension.path)) return true;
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
  const { needsInstance, tools } = classify(extension);
  return needsInstance && !Object.values(tools).includes("context");
}

/** An instance in a worktree has not seen the files that stayed in the checkout, such as one that lists secrets. */
export const namesUncopiedFile = (input: Record<string, unknown>, copies: ReadonlyArray<Copy>): boolean =>
  copies.some(({ root }) =>
    typeof input.path === "string"
      ? isInside(root, input.path) && !existsSync(inWorktree(input.path, copies))
      : JSON.stringify(input).includes(root),
  );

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

async function hides(texts: ReadonlyArray<string>, hooks: Dispatcher, session: AgentSession): Promise<boolean> {
  const conversation = [...session.messages];
  const first = await probe(texts.join("\n"), hooks, conversation);
  if (longWordsIn(texts).some((word) => !first.left.includes(word))) return true;
  const added = first.rest.difference(new Set([...conversation.flatMap(textsOf), ""]));
  if (added.size === 0) return false;
  // What a hook adds only once, such as a note that the user has queued, was meant for the agent.
  const again = await probe(texts.join("\n"), hooks, conversation);
  const content = [...added.difference(again.rest)].join("\n\n");
  const note = { customType: "extension_message", content, display: false };
  if (content) await asParent(() => session.sendCustomMessage(note, { deliverAs: "nextTurn" }));
  return false;
}

/** Finds the redactors whose names do not say so, by showing each extension what the user has typed for it. */
export const findRedactors = Effect.fnUntraced(function* (session: AgentSession, borrowing: Borrowing) {
  for (const [path, texts] of [...typedTexts]) {
    const isUnknown = (extension: Extension): boolean =>
      extension.path === path && !isRedactor(extension) && classify(extension).needsInstance;
    const isHidden =
      longWordsIn(texts).length > 0 &&
      (yield* borrowing.guard(HOOKS, contextOf(session), (hooks) => hides(texts, hooks, session), isUnknown));
    if (isHidden) seenToHide.add(path);
    if (typedTexts.get(path) === texts) typedTexts.delete(path);
  }
}, probing.withPermit);
