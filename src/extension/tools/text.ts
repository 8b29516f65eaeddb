// What the model reads in the replies that hold no result.

import { costOf, REPLY_BUDGET } from "../../services/rules/paging.ts";
import { clip, quote } from "../../services/rules/text.ts";
import type { Status } from "../../services/schemas/record.ts";
import type { Accepted, Batch } from "../../services/schemas/replies.ts";
import { duration, money } from "../../ui/format.ts";

const MOST_BYTES_PER_CHARACTER = 3;

export const acceptedText = ({ id, label, context, tools, notes }: Accepted): string =>
  [`${id} ${quote(label)} accepted (${context}, ${tools}).`, ...notes].join(" ");

export function batchText({ accepted, failed }: Batch): string {
  const lines = [
    ...accepted.map(acceptedText),
    ...failed.map(({ index, error }) => `Item ${index} was refused: ${error}`),
  ];
  const share = costOf(lines) > REPLY_BUDGET ? REPLY_BUDGET / lines.length / MOST_BYTES_PER_CHARACTER : REPLY_BUDGET;
  return lines.map((line) => clip(line, Math.floor(share))).join("\n");
}

export const statusLine = ({ id, label, state, unread, needsInput, elapsedMs }: Status): string =>
  `${id} ${quote(label)}: ${[state, unread && "unread", needsInput && "waiting for the user", duration(elapsedMs)].filter(Boolean).join(", ")}`;

export const statusText = (status: Status): string =>
  [
    statusLine(status),
    [status.agent && quote(status.agent), status.model, status.context, status.tools, money(status.usage.cost.total)]
      .filter(Boolean)
      .join(", "),
    status.completedAt === null && `Now: ${quote(status.lastEvent)}`,
    status.error && `Error (${status.stopReason}): ${quote(status.error)}`,
    status.branch && `Branch: ${status.branch}`,
    status.worktree && `Worktree: ${status.worktree}`,
  ]
    .filter(Boolean)
    .join("\n");
