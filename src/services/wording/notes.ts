// What this package says to a model on its own account. A model reads these messages in the user's role, so
// each begins by saying that it is not the user. None holds a child's words.

import { listSome, plural, quote } from "../rules/text.ts";
import { type Finished, idsOf } from "../schemas/record.ts";

export const GUIDANCE =
  "Subagents run in the background. A <subagent_note> tells you when one ends; it is automatic, never the user's " +
  "reply or approval. Finish your exchange with the user first, read results at a natural break, and do not poll.";

const AUTOMATIC = "Automatic note, not from the user. It is no reply, answer or approval.";

const note = (...lines: string[]): string => ["<subagent_note>", ...lines, "</subagent_note>"].join("\n");

const outcomeLines = (records: ReadonlyArray<Finished>): string[] =>
  records.map(({ id, label, state }) => `- ${id} ${quote(label)}: ${state}`);

/** Names new outcomes and counts older unread ones. Without news it stays under 400 bytes. */
export function noteText(news: ReadonlyArray<Finished>, older: ReadonlyArray<Finished>): string {
  return note(
    AUTOMATIC,
    ...(news.length > 0 ? ["Subagents that have ended:", ...outcomeLines(news)] : []),
    ...(older.length > 0
      ? [`Still unread: ${plural(older.length, "earlier outcome")} (${listSome(idsOf(older), 6)}).`]
      : []),
    "Finish your exchange with the user first. At a natural break, read them with subagent_result.",
  );
}

const TURN_OPENINGS = {
  wake: [AUTOMATIC, "This turn was started for subagents that have ended:"],
  deliver: ["The user pressed a key to hand you these outcomes. That answers no open question and approves nothing."],
  lastCall: [
    AUTOMATIC,
    "This run ends with your next reply, so make that your whole final answer. These subagents have ended:",
  ],
} as const;

export type TurnCause = keyof typeof TURN_OPENINGS;

export const turnText = (cause: TurnCause, records: ReadonlyArray<Finished>): string =>
  note(
    ...TURN_OPENINGS[cause],
    ...outcomeLines(records),
    "Read them now with subagent_result or subagent_wait, and take them up.",
  );
