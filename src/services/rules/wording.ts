// What this package says to a model on its own account. A model reads these messages in the user's role, so
// each begins by saying that it is not the user. None holds a child's words.
import { type Finished, idsOf } from "../record.ts";
import { listSome, plural, quote } from "./text.ts";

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

export const CHILD_ROLE =
  "You are a subagent: another agent gave you one task, and nobody can answer questions. Only your last message " +
  "is passed back, so make it a complete report that stands alone.";

export const forkedTask = (task: string): string =>
  "You are now a subagent, forked from the conversation above. That conversation belongs to the parent agent and " +
  `is only background: do not go on with it, or with tasks given to other subagents. Your own task is:\n\n${task}`;

export const worktreeRole = (path: string, root: string): string =>
  `You work in a git worktree at ${path}, a copy of ${root}. Change files only in the worktree, also when the task ` +
  "names paths in the original. Your changes are committed for you.";

export const LAST_TURN = "You have reached your turn limit. Report now: what you found or did, and what is left.";

export const SUBMIT_REMINDER = "Your task is not finished until you call submit_result. Call it now.";

/** Without this, a child that had just reported would answer "Understood", and that would be its result. */
export const steeringText = (message: string): string =>
  `A message from the agent that gave you your task. Your last message must still be your whole report.\n\n${message}`;
