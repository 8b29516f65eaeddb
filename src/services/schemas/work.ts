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

/** The work of a child that has a worktree. Unlike the outcome, it goes on changing after the child has ended. */
export const Work = Schema.Union([
  /** The worktree is planned or in use, and what is in it has not been saved. */
  Schema.Struct({ state: Schema.Literal("open"), ...place, branch: Branch }),
  /** The worktree is gone, and the work is on `branch`. Without a branch, nothing was changed. */
  Schema.Struct({ state: Schema.Literal("saved"), ...place, branch: Branch }),
  /** The worktree is still there, because it holds something that a branch cannot. */
  Schema.Struct({ state: Schema.Literal("kept"), ...place, branch: Branch, reason: Schema.String }),
  Schema.Struct({ state: Schema.Literal("applied"), ...place, branch: Branch }),
  Schema.Struct({ state: Schema.Literal("discarded"), ...place }),
]);
export type Work = typeof Work.Type;
export type OpenWork = Extract<Work, { state: "open" }>;

/** The `branch` and `worktree` of the status record: where the work can be found now. */
export const whereWorkIs = (
  work: Work | null,
): { readonly branch: string | null; readonly worktree: string | null } => ({
  branch: work && work.state !== "discarded" ? work.branch : null,
  worktree: work?.state === "open" || work?.state === "kept" ? work.path : null,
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
