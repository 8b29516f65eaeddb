// What a child changed, and where that work is now.
import * as Schema from "effect/Schema";

/** `path` counts from the repository's root for a worktree, and from the child's folder otherwise. */
export const FileChange = Schema.Struct({ path: Schema.String, added: Schema.Int, removed: Schema.Int });
export type FileChange = typeof FileChange.Type;

const Names = Schema.Array(Schema.String);

const Paths = Schema.Struct({
  /** The root of the user's checkout. */
  root: Schema.String,
  /** The root of the worktree. All runs that go on with one piece of work have the same. */
  path: Schema.String,
  /** The child's folder inside the worktree. */
  cwd: Schema.String,
});
export type Paths = typeof Paths.Type;

/** The user's `HEAD` at a spawn, and a git tree of their files' bytes at that moment. */
const Origin = Schema.Struct({ head: Schema.String, snapshot: Schema.String });
export type Origin = typeof Origin.Type;

/** What a worktree held when it was ready. `base` is the snapshot with what set-up added, and work counts from it. */
export const Folder = Schema.Struct({ ...Origin.fields, base: Schema.String, readyAt: Schema.Finite });
export type Folder = typeof Folder.Type;

/** Two git trees that hold only the changed files, as they were and as they are. */
const Change = Schema.Struct({ before: Schema.String, after: Schema.String });
export type Change = typeof Change.Type;

/** A branch in the user's repository. While it is still at `commit`, the user has not touched it. */
export const Branch = Schema.Struct({ name: Schema.String, commit: Schema.String });
export type Branch = typeof Branch.Type;

/** What the list of changes does not show. */
const Remarks = Schema.Struct({
  /** Files in which the child took the user's uncommitted work away. The change leaves that out. */
  draftsKept: Names,
  /** Changed files that the branch lacks. */
  notOnBranch: Names,
  /** What the child made and the change does not hold, such as ignored files. It goes with the folder. */
  onlyInFolder: Names,
  /** Branches in the child's repository that have commits which its files do not. */
  otherBranches: Names,
});
export type Remarks = typeof Remarks.Type;

const parts = { ...Paths.fields, change: Schema.NullOr(Change), branch: Schema.NullOr(Branch) };
const unfinished = { ...parts, folder: Schema.NullOr(Folder) };

/** The folder is gone. The change can still be shown or applied, and a branch that the user may want is still there. */
const Closed = Schema.Struct({ state: Schema.Literals(["applied", "discarded", "unchanged"]), ...parts });
export type ClosedWork = typeof Closed.Type;

/** The work of a child that has a worktree. Unlike the outcome, it goes on changing after the child has ended. */
export const Work = Schema.Union([
  /** A child is queued or running. If it changes nothing, the work goes back to being `closed`. */
  Schema.Struct({ state: Schema.Literal("open"), ...unfinished, origin: Origin, closed: Schema.NullOr(Closed) }),
  /** There is a change to apply. `conflicts` are the files in which it did not fit at the last look. */
  Schema.Struct({ state: Schema.Literal("saved"), ...unfinished, change: Change, remarks: Remarks, conflicts: Names }),
  /** There is nothing to apply, but the folder holds something that the user may want. */
  Schema.Struct({ state: Schema.Literal("kept"), ...unfinished, remarks: Remarks, reason: Schema.String }),
  Closed,
  /** As format version 1 or 2 left it in the user's repository. It is migrated when the session is opened. */
  Schema.Struct({
    state: Schema.Literal("old"),
    ...Paths.fields,
    was: Schema.String,
    branchName: Schema.NullOr(Schema.String),
    keptFiles: Names,
  }),
]);
export type Work = typeof Work.Type;
export type OpenWork = Extract<Work, { state: "open" }>;
export type SavedWork = Extract<Work, { state: "saved" }>;
export type OldWork = Extract<Work, { state: "old" }>;
export type UnfinishedWork = Extract<Work, { state: "open" | "saved" | "kept" }>;

export const isUnfinished = (work: Work): work is UnfinishedWork => "folder" in work;

export const pathsOf = ({ root, path, cwd }: Paths): Paths => ({ root, path, cwd });

/** Work as another child goes on with it in the same folder, without a new snapshot. There may be no folder for that. */
export function reopened(work: Work | null): OpenWork | undefined {
  if (!work || !isUnfinished(work)) return undefined;
  const { folder, change, branch } = work;
  if (work.state === "open" || !folder) return work.state === "open" ? work : undefined;
  return {
    state: "open",
    ...pathsOf(work),
    origin: { head: folder.head, snapshot: folder.snapshot },
    folder,
    change,
    branch,
    closed: null,
  };
}

/** The `branch` and `worktree` of the status record: where the work can be found now. */
export function whereWorkIs(work: Work | null): { readonly branch: string | null; readonly worktree: string | null } {
  if (!work || work.state === "old") return { branch: work?.branchName ?? null, worktree: null };
  const hasFolder = isUnfinished(work) && (work.state === "open" || work.folder !== null);
  return { branch: work.branch?.name ?? null, worktree: hasFolder ? work.path : null };
}

export const hasUnappliedWork = (work: Work): boolean =>
  work.state === "old"
    ? work.was !== "applied" && (work.was !== "saved" || work.branchName !== null)
    : isUnfinished(work);
