// What this package says to a child.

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
