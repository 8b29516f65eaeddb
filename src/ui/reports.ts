// What commands print. It is plain text, so it reads the same in a terminal, an RPC client and a pipe.
import type { Finished, Status } from "../services/record.ts";
import type { Accepted, Cleared } from "../services/replies.ts";
import { listSome } from "../services/rules/text.ts";
import { duration, LOOKS, money } from "./format.ts";

export const acceptedReport = ({ id, label, context, tools, notes }: Accepted): string =>
  [`Started ${id}: ${label} (${context}, ${tools})`, ...notes].join("\n  ");

export const clearedText = ({ cleared, kept }: Cleared): string =>
  `Cleared ${listSome(cleared, 100) || "nothing"}.${kept.length > 0 ? ` Kept, as active or unread: ${listSome(kept, 100)}.` : ""}`;

export function listLine({ id, label, state, unread, needsInput, elapsedMs }: Status): string {
  const { icon, word } = LOOKS[state];
  return `${icon} ${id}  ${label}  (${[word, duration(elapsedMs), unread && "unread", needsInput && "needs input"].filter(Boolean).join(", ")})`;
}

export function statusReport(status: Status): string {
  const { usage } = status;
  const facts = {
    activity: status.completedAt === null && status.lastEvent,
    stopped: status.stopReason !== "stop" && status.stopReason,
    error: status.error,
    agent: status.agent,
    continues: status.continues,
    model: `${status.model}, thinking ${status.thinking}`,
    context: status.context,
    tools: `${status.tools} (${status.activeTools.join(", ") || "none"})`,
    runner: status.runner,
    folder: status.cwd,
    branch: status.branch,
    worktree: status.worktree,
    usage: `${usage.totalTokens} tokens, ${money(usage.cost.total)}`,
    transcript: status.childSession,
  };
  return [
    listLine(status),
    ...Object.entries(facts).flatMap(([name, value]) => (value ? [`  ${name.padEnd(10)}  ${value}`] : [])),
  ].join("\n");
}

/** Markdown. */
export const resultReport = ({ outcome, branch }: Finished): string =>
  [
    ...(outcome.state === "completed"
      ? [outcome.result]
      : [`Error: ${outcome.error}`, outcome.partial && `Its last words:\n\n${outcome.partial}`]),
    branch && `Its changes are on the branch ${branch}.`,
  ]
    .filter(Boolean)
    .join("\n\n");
