// What commands print. It is plain text, so it reads the same in a terminal, an RPC client and a pipe.

import { duration, money } from "../services/rules/units.ts";
import type { Finished, Status } from "../services/schemas/record.ts";
import type { Accepted } from "../services/schemas/replies.ts";
import { failureText } from "../services/wording/replies.ts";
import { changesText } from "../services/wording/work.ts";
import { LOOKS } from "./format.ts";

export const acceptedReport = ({ id, label, agent, model, context, tools, notes }: Accepted): string =>
  [`Started ${id}: ${label} (${[agent, model, context, tools].filter(Boolean).join(", ")})`, ...notes].join("\n  ");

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
export function resultReport(record: Finished): string {
  const { outcome } = record;
  return [
    outcome.state === "completed" ? outcome.result : failureText(outcome.error, outcome.partial),
    changesText(record, `run /subagent-apply ${record.id}`),
  ]
    .filter(Boolean)
    .join("\n\n");
}
