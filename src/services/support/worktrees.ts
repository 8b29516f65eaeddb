import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { ChildError, Refusal } from "../schemas/errors.ts";
import type { ClosedWork, FileChange, OldWork, OpenWork, SavedWork, UnfinishedWork, Work } from "../schemas/work.ts";

export type Variables = Readonly<Record<string, string>>;

export interface SetUpOptions {
  /** The `worktreeSetup` setting. */
  readonly command: string | undefined;
  /** Variables to add to the command's environment, by which its processes are found and ended later. */
  readonly env: Variables;
  onActivity(activity: string): Effect.Effect<void>;
  /** Says what the child's work counts from. Until then, nothing in a new folder is work. */
  onMoved(work: OpenWork): Effect.Effect<void>;
}

export interface Ready {
  /** What the child must know about its folder. */
  readonly notes: ReadonlyArray<string>;
  /** The changes to an environment that make commands run the child's code and not the user's. */
  redirect(env: Readonly<Record<string, string | undefined>>): Variables;
}

export interface SaveOptions {
  /** Names the branch, and the commit of what the child left uncommitted. */
  readonly label: string;
  /** The absolute paths that the child wrote with `write` or `edit`. */
  readonly written: ReadonlyArray<string>;
}

export interface Saved {
  readonly work: Work;
  readonly changes: ReadonlyArray<FileChange>;
}

export interface ApplyOptions {
  /** Write the files that merge cleanly, and conflict markers in the others. */
  readonly markers?: boolean | undefined;
  /** Hears of every file before any is written, and may refuse. `content` is `null` for one that is to be deleted. */
  check?(
    files: ReadonlyArray<{ readonly path: string; readonly content: string | null }>,
  ): Effect.Effect<void, Refusal>;
}

export interface Merged {
  /** The files that were written or deleted. There are none if the working copy had the change already. */
  readonly written: ReadonlyArray<string>;
  /** Without `markers`, any conflict means that nothing was written. */
  readonly conflicts: ReadonlyArray<string>;
  /** The conflicts that markers cannot show, as in a binary file. Those files stay as they are. */
  readonly unmarked: ReadonlyArray<string>;
}

/** A private copy of the user's checkout for each child, and the way back from one into the working copy. */
export class Worktrees extends Context.Service<
  Worktrees,
  {
    /**
     * Takes the snapshot of the user's files, which all plans in one scope share. With `earlier`, it plans to go on
     * with that work in the same folder. Closing the scope leaves nothing of a plan that was not kept.
     */
    plan(cwd: string, earlier: Work | null): Effect.Effect<OpenWork, Refusal, Scope.Scope>;
    /** Makes the snapshot last. Call it once a record names the work, so that what a kill leaves is found again. */
    keep(planned: OpenWork): Effect.Effect<void, Refusal>;
    /** Makes the folder, or merges the snapshot into the one that is there. */
    setUp(work: OpenWork, options: SetUpOptions): Effect.Effect<Ready, ChildError>;
    /** Lets another child into a folder as it is. `diff` is a file there that has the change so far. */
    join(work: UnfinishedWork, writes: boolean): Effect.Effect<Ready & { readonly diff: string }, ChildError>;
    /**
     * Reads the change from the folder and puts it on the branch. What cannot be saved is kept. It is safe to call for
     * a folder that was never set up, after a save that was cut short, and again after someone has edited there.
     */
    save(work: UnfinishedWork, options: SaveOptions): Effect.Effect<Saved>;
    apply(work: Work, options: ApplyOptions): Effect.Effect<Merged, Refusal>;
    /** The files in which an apply would meet a conflict now. */
    conflicts(work: SavedWork): Effect.Effect<ReadonlyArray<string>, Refusal>;
    /** Removes the folder, and a `subagent/` branch that the user has not touched. */
    close(work: Work, state: "applied" | "discarded"): Effect.Effect<ClosedWork, Refusal>;
    /** The change as a unified diff. */
    diff(work: Work): Effect.Effect<string, Refusal>;
    /** Deletes the change of work that no record names any more. */
    forget(work: ClosedWork): Effect.Effect<void>;
    migrate(work: OldWork): Effect.Effect<Saved, Refusal>;
  }
>()("subagent-inbox/Worktrees") {}
