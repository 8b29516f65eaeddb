// What a child changed, and where that work is now.
import * as Schema from "effect/Schema";

/** `path` counts from the repository's root for a worktree, and from the child's folder otherwise. */
export const FileChange = Schema.Struct({ path: Schema.String, added: Schema.Int, removed: Schema.Int });
export type FileChange = typeof FileChange.Type;

const place = {
  /** The root of the user's checkout. */
  root: Schema.String,
  /** The root of the worktree. A continued child gets the same one. */
  path: Schema.String,
  /** The child's folder inside the worktree. */
  cwd: Schema.String,
};

const Branch = Schema.NullOr(Schema.String);
const Names = Schema.optionalKey(Schema.Array(Schema.String));

/** The user's `HEAD` at the spawn, and a commit of the working copy on top of it. A clean checkout has one for both. */
const Origin = Schema.Struct({ head: Schema.String, snapshot: Schema.String });
export type Origin = typeof Origin.Type;

/** What is known once the child has ended. Records of format version 1 have only the branch. */
const ended = {
  ...place,
  branch: Branch,
  origin: Schema.optionalKey(Origin),
  /** The changes build on uncommitted work, so the snapshot is the branch's first commit. */
  onSnapshot: Schema.optionalKey(Schema.Boolean),
  /** Refs for the commits that the child made and then moved away from. */
  leftRefs: Names,
  /** Links that point out of the worktree, and were not committed for that reason. */
  droppedLinks: Names,
  /** Ignored files that the child wrote. They exist only in the kept worktree. */
  keptFiles: Names,
};

/** The work of a child that has a worktree. Unlike the outcome, it goes on changing after the child has ended. */
export const Work = Schema.Union([
  /**
   * The worktree is planned or in use. `branch` is the name that saving will use, or has used. `claim` tells this
   * child from others that use the same folder before or after it.
   */
  Schema.Struct({ state: Schema.Literal("open"), ...place, branch: Branch, origin: Origin, claim: Schema.String }),
  /** The worktree is gone, and the work is on `branch`. Without a branch, nothing was changed. */
  Schema.Struct({ state: Schema.Literal("saved"), ...ended, neverStarted: Schema.optionalKey(Schema.Boolean) }),
  /** The worktree is still there, because it holds something that a branch cannot. */
  Schema.Struct({ state: Schema.Literal("kept"), ...ended, reason: Schema.String }),
  /** With a `reason`, the worktree is still kept. */
  Schema.Struct({ state: Schema.Literal("applied"), ...ended, reason: Schema.optionalKey(Schema.String) }),
  Schema.Struct({ state: Schema.Literal("discarded"), ...place }),
]);
export type Work = typeof Work.Type;
export type OpenWork = Extract<Work, { state: "open" }>;

/** The `branch` and `worktree` of the status record: where the work can be found now. */
export const whereWorkIs = (
  work: Work | null,
): { readonly branch: string | null; readonly worktree: string | null } => ({
  branch: work && work.state !== "discarded" ? work.branch : null,
  worktree: work && (work.state === "open" || "reason" in work) ? work.path : null,
});

/** Format version 1 stored only these, and `cwd`, which is a folder of the user's checkout. */
export function workOfVersionOne(old: {
  readonly branch: string | null;
  readonly worktree: string | null;
  readonly cwd: string;
}): Work | null {
  const { branch, worktree, cwd } = old;
  const folders = { root: cwd, path: worktree ?? "", cwd: worktree ?? "" };
  if (worktree) return { state: "kept", ...folders, branch, reason: "it could not be saved" };
  return branch ? { state: "saved", ...folders, branch } : null;
}

export const hasUnappliedWork = (work: Work): boolean =>
  work.state === "open" || work.state === "kept" || (work.state === "saved" && work.branch !== null);
