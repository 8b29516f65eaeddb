// These go into every request of the parent, under a byte budget that a test holds.

export const TOOL_DESCRIPTIONS = {
  subagent_spawn: "Start a subagent in the background. It knows only your prompt, unless forked.",
  subagent_batch: "Start several subagents, each as in subagent_spawn.",
  subagent_list: "List subagents, unread first, or the named agents.",
  subagent_status: "A subagent's state, without its result.",
  subagent_result: "Read a subagent's result. Long ones come in pages.",
  subagent_wait: "Read several results at once. Blocks on active ids, so name those only if you cannot go on without.",
  subagent_cancel: "Stop a subagent.",
  subagent_clear: "Drop finished subagents. Without ids, only those you have read.",
  subagent_send: "Steer an active subagent, or continue an ended one under a new id. No message: resume or retry.",
  subagent_apply: "Merge a worktree subagent's changes into the working copy, uncommitted, or discard them.",
} as const;

export const PARAMETER_DESCRIPTIONS = {
  prompt: "The whole task, and what to report",
  context: "fork: also sees this conversation",
  tools: "Tool profile",
  wake: "Get a turn when it ends. Set whenever you would promise to report back",
  worktree: "Work in a copy of the working tree, uncommitted changes included; bring back with subagent_apply",
  outputSchema: "JSON Schema of a typed result",
  wait: "Block and return the result, if you need it to go on",
} as const;

export const SUBMIT_DESCRIPTION =
  "Submit the result of your task. You must finish by calling this; nothing else is passed back.";
