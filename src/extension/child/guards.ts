import { fileURLToPath } from "node:url";
import { type ExtensionAPI, isToolCallEventType } from "@earendil-works/pi-coding-agent";
import { isInside, realPath, resolvePath } from "../../layers/files.ts";
import type { Fence } from "../../services/schemas/plan.ts";
import { hardened, refusalOf } from "../../services/shell/check.ts";
import type { ShellLimit } from "../../services/shell/limit.ts";

/** Pi blocks a call whose handler throws, so a fault in the check runs nothing. */
export function guardShell(pi: ExtensionAPI, prefixes: NonNullable<ShellLimit>): void {
  pi.on("tool_call", (event) => {
    if (!isToolCallEventType("bash", event)) return undefined;
    const reason = refusalOf(event.input.command, prefixes);
    if (reason) return { block: true, reason: `Refused, because your shell is read-only: ${reason}` };
    event.input.command = hardened(event.input.command);
    return undefined;
  });
}

/** A task, or a fork's history, often names files by their path in the user's checkout. */
export function guardFence(pi: ExtensionAPI, { closed, worktree }: Fence): void {
  pi.on("tool_call", (event, ctx) => {
    if (!isToolCallEventType("write", event) && !isToolCallEventType("edit", event)) return undefined;
    // Pi's tools also take `@path` and file URLs.
    const written = event.input.path.replace(/^@/, "");
    const target = realPath(written.startsWith("file://") ? fileURLToPath(written) : resolvePath(ctx.cwd, written));
    const holds = (folder: string): boolean => isInside(realPath(folder), target);
    if (holds(worktree) || !closed.some(holds)) return undefined;
    return {
      block: true,
      reason: `That file is in the user's checkout or another worktree. Change its copy under ${worktree}.`,
    };
  });
}
