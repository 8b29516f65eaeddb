import { isDeepStrictEqual } from "node:util";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { promptResources, resourceTexts, uniqueSkills } from "../../layers/system/resources.ts";
import {
  asChildSends,
  bindsHistoryToTools,
  isAddition,
  withAdditions,
  withoutTools,
  withSomeTool,
} from "../../services/rules/run/conversation.ts";
import { SUBMIT_TOOL } from "../../services/rules/run/outcome.ts";
import type { ChildConfig } from "../../services/schemas/plan.ts";
import type { ParentLink } from "../../services/support/parent-link.ts";
import { WORKTREE_FOLDER } from "../../services/wording/child.ts";
import type { Instances } from "./instances.ts";

const resourcesOf = ({ resources }: ChildConfig): ReturnType<typeof promptResources> =>
  resources ? promptResources(resources) : { contextFiles: [], skills: [] };

/** Runs before the child's instances of the user's extensions, so that the prompt which they add to is complete. */
export function shapePrompt(pi: ExtensionAPI, config: ChildConfig): void {
  const { contextFiles, skills } = resourcesOf(config);
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.sections.subagent_role = config.instructions;
    if (config.worktreeOf) options.cwd = WORKTREE_FOLDER;
    // Any that are there already come from the child's own extensions.
    options.contextFiles = [...contextFiles, ...options.contextFiles];
    options.skills = uniqueSkills([...skills, ...options.skills]);
    if (config.customPrompt !== null) options.customPrompt = config.customPrompt;
    if (config.appendedPrompt !== null) options.appendSystemPrompt = config.appendedPrompt;
  });
}

/** Whether the child's conversation begins with its parent's prompt, which has the extensions' additions already. */
function hasParentsPrompt({ prefix }: ChildConfig, { sessionManager }: ExtensionContext): boolean {
  if (prefix === "own") return false;
  const [head] = sessionManager
    .getBranch()
    .flatMap((entry) => (entry.type === "message" && entry.message.role === "system" ? [entry.message] : []));
  return head !== undefined && !head.sections?.subagent_role;
}

/** Decides what the child's model is sent, and has its instances' `context` hooks go over it. */
export function shapeRequests(
  pi: ExtensionAPI,
  config: ChildConfig,
  link: ParentLink,
  instances: Instances,
  isLastTurn: () => boolean,
): void {
  // If an extension has replaced the whole prompt, Pi uses none of what `shapePrompt` has set.
  pi.on("before_agent_start", ({ systemPromptOptions: options }, ctx) => {
    const forced = options.forceSystemPrompt;
    if (forced === undefined) return;
    if (hasParentsPrompt(config, ctx)) delete options.forceSystemPrompt;
    else if (!forced.includes(config.instructions)) {
      const { customPrompt, appendedPrompt, instructions } = config;
      const parts = [forced, customPrompt, appendedPrompt, ...resourceTexts(resourcesOf(config)), instructions];
      options.forceSystemPrompt = parts.filter(Boolean).join("\n\n");
    }
  });

  async function throughHooks(conversation: AgentMessage[], ctx: ExtensionContext): Promise<AgentMessage[]> {
    const request = { instances: config.instances ?? [], messages: async () => conversation };
    const redacted = (await link.checkContext(request, ctx)) ?? conversation;
    const own = await instances.changeContext(redacted, ctx);
    // The running redactor has not seen what an instance added, such as a recalled note.
    const isUnchanged = isDeepStrictEqual(own, redacted);
    const messages = async (isOriginal: boolean): Promise<AgentMessage[]> => (isOriginal ? redacted : own);
    return (await link.checkContext({ messages, isUnchanged, notHeld: instances.notHeld }, ctx)) ?? own;
  }

  pi.on("context_with_system", async (event, ctx) => {
    const sent = asChildSends(event.messages, config);
    // When a hook changes a message, Pi folds all system messages into the first, which would change the prefix.
    const conversation = sent.filter((message) => !isAddition(message));
    const changed = await throughHooks(conversation, ctx).catch((error: unknown) => {
      // Pi would go on to send the conversation as it is, with whatever a hook should have taken out.
      ctx.abort();
      throw error;
    });
    const messages = withAdditions(changed, sent.filter(isAddition));
    if (ctx.model && bindsHistoryToTools(ctx.model)) return { messages: withSomeTool(messages) };
    return { messages: isLastTurn() && config.prefix === "own" ? withoutTools(messages, SUBMIT_TOOL) : messages };
  });
}
