import { type ExtensionAPI, isToolCallEventType } from "@earendil-works/pi-coding-agent";
import { isInside, resolvePath } from "../../layers/files.ts";
import type { Checkout, ShellLimit } from "../../services/planner.ts";
import { hardened, refusalOf } from "../../services/shell/check.ts";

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
export function guardCheckout(pi: ExtensionAPI, { root, path: worktree }: Checkout): void {
  pi.on("tool_call", (event, ctx) => {
    if (!isToolCallEventType("write", event) && !isToolCallEventType("edit", event)) return undefined;
    const target = resolvePath(ctx.cwd, event.input.path.replace(/^@/, ""));
    if (!isInside(root, target) || isInside(worktree, target)) return undefined;
    return { block: true, reason: `That file is in the user's checkout. Change its copy under ${worktree}.` };
  });
}
