// What commands print. It is plain text, so it reads the same in a terminal, an RPC client and a pipe.

import { listSome } from "../services/rules/text.ts";
import type { Finished, Status } from "../services/schemas/record.ts";
import type { Accepted, Cleared } from "../services/schemas/replies.ts";
import { whereWorkIs } from "../services/schemas/work.ts";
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

export const whereTheWorkIs = ({ branch, worktree }: Pick<Status, "branch" | "worktree">): string[] => [
  ...(branch ? [`Its changes are on the branch ${branch}.`] : []),
  ...(worktree ? [`Its worktree is kept at ${worktree}.`] : []),
];

export const failureText = (error: string | null, partial: string | undefined): string =>
  `Error: ${error}${partial ? `\n\nIts last words:\n\n${partial}` : ""}`;

/** Markdown. */
export function resultReport(record: Finished): string {
  const { outcome } = record;
  return [
    outcome.state === "completed" ? outcome.result : failureText(outcome.error, outcome.partial),
    ...whereTheWorkIs(whereWorkIs(record.work)),
  ].join("\n\n");
}
