// What a result says about the work of a child that had a worktree, and what the child is told about the worktree.
import { listSome, plural, quote } from "../rules/text.ts";
import type { Subagent } from "../schemas/record.ts";
import { type FileChange, hasUnappliedWork, type Work } from "../schemas/work.ts";

/** A child chooses these names, so they are quoted. */
export const fileList = (names: ReadonlyArray<string>): string => listSome(names.map(quote), 20);

/** Where the work really is, and anything about it that the list of changes does not show. */
export function workSentences(id: string, work: Work): string[] {
  if (work.state === "open") return [`The work of ${id} is in the worktree ${work.path}, and is not saved yet.`];
  if (work.state === "discarded") return [`The work of ${id} was discarded.`];
  const { branch, onSnapshot, keptFiles = [], leftRefs = [], droppedLinks = [] } = work;
  const reason = "reason" in work ? work.reason : undefined;
  return [
    work.state === "applied" && `The changes of ${id} were applied to the working copy.`,
    branch && `The work of ${id} is on the branch ${branch}.`,
    !branch && work.state === "saved" && `${id} left no changes, so there is no branch.`,
    onSnapshot && "It builds on uncommitted work, so a snapshot of that work is a separate first commit there.",
    reason && `The worktree of ${id} is kept at ${work.path}, because ${reason}.`,
    keptFiles.length > 0 && `These ignored files are only there, and applying leaves them out: ${fileList(keptFiles)}.`,
    leftRefs.length > 0 && `Commits that it made and then moved away from are kept on ${listSome(leftRefs, 5)}.`,
    droppedLinks.length > 0 && `Links that point out of the worktree were not committed: ${fileList(droppedLinks)}.`,
  ].filter((sentence): sentence is string => Boolean(sentence));
}

const MOST_FILES_NAMED = 8;

export function changeSummary(changes: ReadonlyArray<FileChange>): string {
  const lines = (files: ReadonlyArray<FileChange>): string =>
    `+${files.reduce((sum, { added }) => sum + added, 0)} -${files.reduce((sum, { removed }) => sum + removed, 0)}`;
  const named = listSome(
    changes.map((change) => `${quote(change.path)} ${lines([change])}`),
    MOST_FILES_NAMED,
  );
  return changes.length === 1 ? named : `${plural(changes.length, "file")}${named && `, ${lines(changes)} (${named})`}`;
}

/** What a child changed, where that is, and how to bring it back. `toApply` is the reader's own way to do that. */
export const changesText = ({ id, changes, work }: Subagent, toApply: string): string =>
  [
    ...(changes?.length ? [`Changed ${changeSummary(changes)}.`] : []),
    ...(work && hasUnappliedWork(work) && work.state !== "open"
      ? [`To merge its changes into the working copy, ${toApply}.`]
      : []),
    ...(work ? workSentences(id, work) : []),
  ].join("\n");

/** What the user's checkout has and a worktree lacks. */
export interface Missing {
  readonly files: ReadonlyArray<string>;
  /** Submodules that are not checked out. */
  readonly submodules: ReadonlyArray<string>;
  /** Submodules whose uncommitted changes were left out. */
  readonly dirtySubmodules: ReadonlyArray<string>;
}

export const missingSentences = ({ files, submodules, dirtySubmodules }: Missing): string[] =>
  (
    [
      ["These ignored or untracked paths of the user's checkout are not in your worktree", files],
      ["These submodules are not checked out", submodules],
      ["These submodules lack the user's uncommitted changes", dirtySubmodules],
    ] as const
  ).flatMap(([opening, names]) => (names.length > 0 ? [`${opening}: ${fileList(names)}.`] : []));
