// What a result says about the work of a child that had a worktree, and what the child is told about the worktree.

import { lineCounts } from "../rules/delivery/units.ts";
import { listSome, plural, quote } from "../rules/text.ts";
import type { Subagent } from "../schemas/record.ts";
import { type FileChange, type Remarks, type Work, whereWorkIs } from "../schemas/work.ts";
import type { Merged } from "../support/worktrees.ts";

/** A child chooses these names, so they are quoted. */
export const fileList = (names: ReadonlyArray<string>): string => listSome(names.map(quote), 20);

const listed = (opening: string, names: ReadonlyArray<string>): string[] =>
  names.length > 0 ? [`${opening}: ${fileList(names)}.`] : [];

/** Each ends the sentence "Nothing can be applied, because …". */
export const KEPT_BECAUSE = {
  unrelated: "it ended on a commit that does not follow from your files, so its own changes cannot be told apart",
  nothingToApply: "it changed no file that can be applied",
  failed: (message: string): string => `its work could not be saved (${message})`,
};

export const remarkSentences = ({ draftsKept, onlyInFolder, otherBranches }: Remarks): string[] => [
  ...listed("It took the user's uncommitted work out of these files, which is left out of its changes", draftsKept),
  ...listed(
    "These files, ignored, too large or of its own subagents, stay with its folder and are not applied",
    onlyInFolder,
  ),
  ...listed("These branches in its folder have commits that are not applied", otherBranches),
];

/** Where the work really is, and anything about it that the list of changes does not show. */
export function workSentences(id: string, work: Work): string[] {
  const { branch, worktree } = whereWorkIs(work);
  const onBranch = branch ? [`The work of ${id} is on the branch ${branch}.`] : [];
  if (work.state === "old") return onBranch;
  if (work.state === "open") return [`The work of ${id} is in the worktree ${work.path}, and is not saved yet.`];
  if (work.state === "unchanged") return [`${id} left no changes, so there is no branch.`];
  if (!("remarks" in work)) return [`The changes of ${id} were ${work.state}.`, ...onBranch];
  return [
    ...(work.state === "kept" ? [`Nothing can be applied, because ${work.reason}.`] : []),
    ...remarkSentences(work.remarks),
    ...(worktree ? [`Its files are in ${worktree}.`] : []),
    ...onBranch,
    ...(branch
      ? listed(
          "The branch lacks its changes to these files, which are ignored or hold uncommitted work",
          work.remarks.notOnBranch,
        )
      : []),
  ];
}

const MOST_FILES_NAMED = 8;

function changeSummary(changes: ReadonlyArray<FileChange>, mostNamed = MOST_FILES_NAMED): string {
  const named = listSome(
    changes.map((change) => `${quote(change.path)} ${lineCounts([change])}`),
    mostNamed,
  );
  return changes.length === 1
    ? named
    : `${plural(changes.length, "file")}${named && `, ${lineCounts(changes)} (${named})`}`;
}

/** What a child changed, where that is, and how to bring it back. `toApply` is the reader's own way to do that. */
export const changesText = ({ id, changes, work }: Subagent, toApply: string): string =>
  [
    ...(changes?.length ? [`Changed ${changeSummary(changes)}.`] : []),
    ...(changes && work?.state === "saved" ? [`To merge its changes into the working copy, ${toApply}.`] : []),
    ...(changes && work?.state === "saved" ? listed("They conflict with it now in", work.conflicts) : []),
    ...(changes && work ? workSentences(id, work) : []),
  ].join("\n");

/** `ways` are the reader's own ways to send the worker back, and to apply with markers. */
export const conflictText = (id: string, files: ReadonlyArray<string>, ways: readonly [string, string]): string =>
  `Nothing was applied: the changes of ${id} conflict with the working copy in ${fileList(files)}. ` +
  `To have the worker resolve that on the current files, ${ways[0]}. To write conflict markers instead, ${ways[1]}.`;

export function mergedSentences(
  id: string,
  changes: ReadonlyArray<FileChange>,
  { written, conflicts, unmarked }: Merged,
): string[] {
  if (written.length + conflicts.length === 0) return [`The working copy has the changes of ${id} already.`];
  return [
    `Applied the changes of ${id} to the working copy, without a commit: ${changeSummary(changes)}.`,
    ...listed(
      "Resolve the conflict markers in",
      conflicts.filter((name) => !unmarked.includes(name)),
    ),
    ...listed("Markers cannot show these conflicts, so the files are as they were and the worktree stays", unmarked),
  ];
}

/** What became of the folder and the branch when work was applied or discarded. */
export function closingSentences(before: Work, after: Work): string[] {
  const [had, has] = [whereWorkIs(before), whereWorkIs(after)];
  const removed = [
    had.worktree && !has.worktree && "worktree",
    had.branch && !has.branch && `branch ${had.branch}`,
  ].filter(Boolean);
  const { onlyInFolder = [], otherBranches = [] } = "remarks" in before && !has.worktree ? before.remarks : {};
  return [
    ...(removed.length > 0 ? [`Removed its ${removed.join(" and its ")}.`] : []),
    ...listed("These files went with the worktree", onlyInFolder),
    ...listed("These branches went with the worktree", otherBranches),
    ...(has.branch && !has.worktree ? [`The branch ${has.branch} stays.`] : []),
  ];
}

export const NO_PUSH = "pushing is off here, because the history holds the user's uncommitted files";
export const CAUGHT_UP_NOTE =
  "The user's files have changed since your last run, and those changes are now merged into yours.";
export const UNRELATED_NOTE =
  "Your checkout is on a commit that does not follow from the user's files, so nothing of it can be applied. Redo your changes on top of the ref named snapshot.";

export const mergeNotes = (marked: ReadonlyArray<string>, replaced: ReadonlyArray<string>): string[] => [
  ...listed(
    "Your changes conflict with the user's. Resolve the conflict markers in these files, keeping what both meant",
    marked,
  ),
  ...listed("These files are as the user has them now, so redo your change to them if it is still needed", replaced),
];

export const folderNotes = (lacking: ReadonlyArray<string>, hasDrafts: boolean): string[] => [
  ...(hasDrafts
    ? [
        `The user's uncommitted work is committed here as a snapshot, so git checkout -- FILE undoes only your edits. Do not revert or reset that commit. Note that ${NO_PUSH}.`,
      ]
    : []),
  ...listed(
    "These paths of the user's checkout are ignored, too large, unreadable or changing, and are not in your worktree",
    lacking,
  ),
];

export const pythonNotes = (twins: ReadonlyArray<string>, installedCopies: ReadonlyArray<string>): string[] => [
  twins.length > 0
    ? `You may install packages into ${listSome(twins, 5)}, which has the user's packages and your source. Any other Python environment is the user's: do not install into it.`
    : "Python imports this project from your worktree. Its environments are the user's, so make one of your own before you install anything.",
  ...listed(
    "These packages are installed as copies, so install them from your worktree before you test",
    installedCopies,
  ),
];

export const RESOLVE_CONFLICTS =
  "Your changes conflict with the user's current files. Resolve the conflicts, and check that the result works.";

/** What a child that is put on another's change is told. `diff` is the file that has that change. */
export const onNote = ({ id, label, changes }: Subagent, diff: string | undefined): string =>
  [
    `You work in the folder of the subagent ${id}, ${quote(label)}.`,
    changes?.length ? `It changed ${changeSummary(changes, 40)}.` : "It changed no file that is known.",
    diff
      ? `The whole diff is in ${diff}. Whatever you change joins that work.`
      : changes?.length && "git diff shows that, beside the user's own uncommitted work.",
  ]
    .filter(Boolean)
    .join(" ");
