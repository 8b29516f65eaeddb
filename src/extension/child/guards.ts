// What stands between a child's tool call and its execution. Pi blocks a call whose handler throws, so a fault in a
// check runs nothing.

import { stat } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import type {
  ExtensionAPI,
  ToolCallEvent,
  ToolResultEvent,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import { candidatePaths } from "../../layers/pi/internals/tool-paths.ts";
import { field } from "../../services/rules/field.ts";
import { covers } from "../../services/rules/plan/tools.ts";
import { SUBMIT_TOOL } from "../../services/rules/run/outcome.ts";
import type { ChildConfig } from "../../services/schemas/plan.ts";
import { hardened, refusalOf } from "../../services/shell/check.ts";
import type { ParentLink } from "../../services/support/parent-link.ts";
import { REFUSALS } from "../../services/wording/child.ts";
import type { Instances } from "./instances.ts";
import { isClosed } from "./write-boundary.ts";

/** Pi loads a file whole to edit it or to show it as an image. */
const MOST_MEGABYTES = 32;
const IMAGE = /\.(png|jpe?g|gif|webp|bmp)$/i;

type Reason = string | undefined;

/** A child shares the user's Pi. Opening a pipe would hang one of its few file threads, and a huge file its screen. */
async function fileRefusal(tool: string, paths: ReadonlyArray<string>): Promise<Reason> {
  for (const candidate of paths) {
    const found = await stat(candidate).catch(() => undefined);
    if (!found) continue;
    if (!found.isFile() && !found.isDirectory()) return REFUSALS.notAFile;
    const loadsWhole = tool === "edit" || (tool === "read" && IMAGE.test(candidate));
    return loadsWhole && found.size > MOST_MEGABYTES * 2 ** 20 ? REFUSALS.tooLarge(MOST_MEGABYTES) : undefined;
  }
  return undefined;
}

/** With any other range, Pi's `read` loads the whole file. */
const isRange = (value: unknown): boolean => value == null || (Number.isInteger(value) && Number(value) >= 0);

async function ownRefusal({ toolName, input }: ToolCallEvent, cwd: string, config: ChildConfig): Promise<Reason> {
  if (toolName === "bash" && config.shell) {
    const reason = refusalOf(String(field(input, "command")), config.shell);
    return reason && REFUSALS.shell(reason, config.shell.readOnly);
  }
  if (!["read", "edit", "write", "grep"].includes(toolName)) return undefined;
  if (toolName === "read" && !(isRange(field(input, "offset")) && isRange(field(input, "limit"))))
    return REFUSALS.range;
  const paths = await candidatePaths(String(field(input, "path") ?? "."), cwd);
  const boundary = toolName === "edit" || toolName === "write" ? config.writeBoundary : null;
  // A task, or a fork's history, often names files by their path in the user's checkout.
  if (boundary && paths.some((candidate) => isClosed(candidate, boundary)))
    return REFUSALS.outsideWorktree(boundary.worktree);
  return fileRefusal(toolName, paths);
}

/** An MCP tool that the child was not given runs only for a tool of its instances, such as a proxy. */
function isWithheld(
  { toolName, parentToolCallId = "" }: ToolCallEvent,
  config: ChildConfig,
  { running }: Instances,
): boolean {
  if (!toolName.startsWith("mcp__") || config.tools.includes(toolName)) return false;
  return !running.has(parentToolCallId) || (config.disallowed ?? []).some((denied) => covers(denied, toolName));
}

/** A change holds the whole result. Where it has no structured content, a hook has dropped that. */
const withChange = (event: ToolResultEvent, change: ToolResultEventResult | undefined): ToolResultEvent =>
  change ? ({ ...event, structuredContent: undefined, ...change } as ToolResultEvent) : event;

export function guardCalls(
  pi: ExtensionAPI,
  config: ChildConfig,
  link: ParentLink,
  instances: Instances,
  isLastTurn: () => boolean,
): void {
  /** The limited commands as they were before they were hardened, by the id of their call. */
  const commands = new Map<string, string>();

  pi.on("tool_call", async (event, ctx) => {
    // It only hands the answer back, and a guard may refuse a tool that the user's Pi does not have.
    if (event.toolName === SUBMIT_TOOL) return undefined;
    if (isLastTurn()) return { block: true, reason: REFUSALS.lastTurn };
    if (isWithheld(event, config, instances)) return { block: true, reason: REFUSALS.withheld(event.toolName) };
    // The child's own limits come first, so that the user is not asked about a call that would be refused anyway.
    const reason = await ownRefusal(event, ctx.cwd, config);
    if (reason) return { block: true, reason };
    const { input, ...verdict } = await link.guardCall(event, ctx);
    if (verdict.block) return verdict;
    await instances.seeCall(event, ctx);
    if (JSON.stringify(input) !== JSON.stringify(event.input)) {
      for (const key of Object.keys(event.input)) Reflect.deleteProperty(event.input, key);
      Object.assign(event.input, input);
      const afterwards = await ownRefusal(event, ctx.cwd, config);
      if (afterwards) return { block: true, reason: REFUSALS.rewritten(afterwards) };
    }
    if (event.toolName === "bash" && config.shell) {
      const command = String(field(event.input, "command"));
      commands.set(event.toolCallId, command);
      Object.assign(event.input, { command: hardened(command) });
    }
    return undefined;
  });

  pi.on("tool_result", async (event, ctx) => {
    if (event.toolName === SUBMIT_TOOL) return undefined;
    const command = commands.get(event.toolCallId);
    commands.delete(event.toolCallId);
    try {
      const shown = command ? { ...event, input: { ...event.input, command } } : event;
      // The running redactor comes first, because only it can turn its placeholders back in a later call.
      const redacted = await link.checkResult({ event: shown, instances: config.instances ?? [] }, ctx);
      const checked = withChange(shown, redacted);
      // An instance may edit it in place.
      const original = { ...checked, content: structuredClone(checked.content) };
      const own = await instances.changeResult(checked, ctx);
      const result = withChange(checked, own);
      // It has not seen what an instance added, such as a linter's report.
      const isUnchanged = isDeepStrictEqual(result.content, original.content);
      const last = {
        event: result,
        isUnchanged,
        notHeld: instances.notHeld,
        original: isUnchanged ? undefined : original,
      };
      return (await link.checkResult(last, ctx)) ?? own ?? redacted;
    } catch {
      // Pi would pass the result on unchecked.
      return { content: [{ type: "text", text: REFUSALS.unchecked }], isError: true };
    }
  });
}
