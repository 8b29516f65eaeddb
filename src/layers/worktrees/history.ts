// What a child's repository adds to its files: its commits, and the names of its branches.

import * as Effect from "effect/Effect";
import type { ChildError } from "../../services/schemas/errors.ts";
import type { Git } from "./git.ts";
import { followStep } from "./hunks.ts";
import {
  givenRefs,
  hasRepository,
  isFirstBranch,
  listRefs,
  privateGit,
  SNAPSHOT_REF,
  usersRefsFile,
} from "./repository.ts";
import type { Workbench } from "./store.ts";
import { type Step, statOf } from "./system.ts";
import {
  byName,
  type Difference,
  differences,
  type Entry,
  isAbsent,
  loadContents,
  MODES,
  setEntries,
} from "./trees.ts";

interface History {
  /** The commits from the user's `HEAD` to the child's, oldest first. There are none if the child has left that line. */
  readonly commits: ReadonlyArray<string>;
  /** The commit of the user's that its own start from. There is none if the child began a history of its own. */
  readonly start?: string | undefined;
  readonly snapshot?: string;
  /** Whether its first commit is the user's `HEAD`, amended. */
  readonly isAmended?: boolean;
  /** The branch that it made for them. */
  readonly branch?: string | undefined;
  readonly otherBranches: ReadonlyArray<string>;
}

export const readHistory = Effect.fnUntraced(function* (
  folder: string,
  head: string,
): Effect.fn.Return<History, ChildError> {
  if (!hasRepository(folder)) return { commits: [], start: head, otherBranches: [] };
  const child = privateGit(folder);
  const [tip, given] = [yield* child.find("HEAD"), yield* givenRefs(folder)];
  if (!tip || !statOf(usersRefsFile(folder))) return { commits: [], otherBranches: [] };
  const refs = yield* listRefs(child, "--sort=-HEAD", "refs/heads", "refs/stash", SNAPSHOT_REF);
  const snapshot = refs.get(SNAPSHOT_REF) ?? head;
  // Merging the branches of other subagents is work, and not a move to someone else's history.
  const theirs = [...given].filter(([name]) => !name.startsWith("refs/heads/subagent/")).map(([, id]) => `^${id}\n`);
  const walk = ["rev-list", "--first-parent", "--reverse", "--parents", "--ignore-missing", "--stdin"];
  const walked = tip === head ? [] : yield* child.lines(walk, `${tip}\n^${head}\n${theirs.join("")}`);
  const own = walked.map((line) => line.split(" "));
  const [first, start] = own[0] ?? [undefined, tip];
  // An amend keeps the author and the time of writing.
  const authorOf = (commit: string): Step<string | undefined> =>
    Effect.map(child.lines(["cat-file", "commit", commit]), (lines) =>
      lines.find((line) => line.startsWith("author ")),
    );
  const short = (name: string): string => name.replace(/^refs\/(heads\/)?/, "");
  const changed = [...refs].filter(([name, commit]) => name !== SNAPSHOT_REF && given.get(name) !== commit);
  const atTip = changed.filter(([name, commit]) => commit === tip && name !== "refs/stash").map(([name]) => name);
  const aside = changed.filter(([, commit]) => commit !== tip && commit !== snapshot).map(([name]) => name);
  const unmerged =
    aside.length > 0 ? yield* listRefs(child, `--no-merged=${tip}`, `--no-merged=${snapshot}`) : undefined;
  return {
    commits: start === head ? own.map(([commit = ""]) => commit) : [],
    start,
    snapshot,
    isAmended: start !== head && !!first && (yield* authorOf(first)) === (yield* authorOf(head)),
    branch: atTip.filter((name) => !given.has(name) && !isFirstBranch(name)).map(short)[0],
    otherBranches: aside.filter((name) => unmerged?.has(name)).map(short),
  };
});

/**
 * Whether the change holds the way from the user's `HEAD` to another commit. It does after a checkout of an older
 * commit or of another branch, and not after an amend or a squash, which leave the files as they were.
 */
export const isUnrelated = Effect.fnUntraced(function* (
  bench: Workbench,
  head: string,
  { start, isAmended }: History,
  changes: ReadonlyArray<Difference>,
) {
  if (start === head) return false;
  const now = byName(changes);
  const steps = yield* differences(bench.git, start ?? (yield* bench.git.text(["mktree"])), head);
  const touched = steps.flatMap((step) => {
    const change = now.get(step.name);
    const isFile = ![step, step.before].some(({ mode }) => mode === MODES.submodule);
    return change && isFile ? [[step.before, step, change] as const] : [];
  });
  const contentOf = yield* loadContents(bench.git, touched.flat());
  const undone = yield* Effect.filter(touched, ([old, next, change]) =>
    Effect.map(
      followStep(bench, [contentOf(old), contentOf(next), contentOf(change)]),
      ({ fates }) => isAbsent(next) || !(fates.has("kept") || (isAmended && fates.has("replaced"))),
    ),
  );
  // An amend may well take back one file of a commit, but not most of them.
  return undone.length > 0 && undone.length * 2 >= steps.length;
});

/**
 * Makes the commits again on top of `onto`, with only the changes that `keep` takes, and drops those that have none.
 * A commit that loses nothing stays the very same. The index of `git` is left at the last one.
 */
export const replayCommits = Effect.fnUntraced(function* (
  git: Git,
  commits: ReadonlyArray<string>,
  onto: string,
  keep: (entry: Entry) => boolean,
) {
  yield* git.run(["read-tree", onto]);
  let [parent, tree] = [onto, commits.length > 0 ? yield* git.text(["write-tree"]) : ""];
  for (const commit of commits) {
    yield* setEntries(git, (yield* differences(git, `${commit}^`, commit)).filter(keep));
    const [before, original] = [tree, (yield* git.run(["cat-file", "commit", commit])).output.toString("latin1")];
    tree = yield* git.text(["write-tree"]);
    if (tree === before) continue;
    const start = `tree ${tree}\nparent ${parent}\n`;
    const end = original.indexOf("\n\n");
    const people = original
      .slice(0, end)
      .split("\n")
      .filter((line) => /^(author|committer|encoding) /.test(line));
    parent = original.startsWith(`${start}author `)
      ? commit
      : yield* git.text(
          ["hash-object", "-t", "commit", "-w", "--stdin"],
          start + people.join("\n") + original.slice(end),
        );
  }
  return parent;
});
