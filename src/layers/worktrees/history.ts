// Works out what a child did with git in its worktree, and which commits belong on its branch.
import * as Effect from "effect/Effect";
import type { Note } from "./folder.ts";
import { type Git, withParents } from "./git.ts";
import { type Refs, refsUnder } from "./refs.ts";
import type { Step } from "./system.ts";
import { type Difference, differences, linksOut, treeWith } from "./trees.ts";

export interface Move {
  readonly commit: string;
  readonly action: string;
}

/** Where the worktree's `HEAD` has been, newest first. */
export const movesOfHead = (git: Git): Step<Move[]> =>
  Effect.map(git.lines("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"), (lines) =>
    lines.map((line) => ({ commit: line.slice(0, line.indexOf(" ")), action: line.slice(line.indexOf(" ") + 1) })),
  );

/** A child that commits and then checks out an older commit has only had a look. Its work is the commit that it left. */
export const lastWorkedOn = Effect.fnUntraced(function* (git: Git, head: string, moves: ReadonlyArray<Move>) {
  const last = moves.find(({ action }) => !action.startsWith("checkout:"));
  return last && (yield* git.isAncestor(head, last.commit)) ? last.commit : head;
});

/**
 * The branch that the child made for the work up to `tip`. The user and other children make branches meanwhile, so a
 * new one counts only if it is on a commit of the child's, or the child entered it at a commit that was there before.
 */
export const branchMadeByChild = Effect.fnUntraced(function* (
  git: Git,
  { refsBefore }: Note,
  moves: ReadonlyArray<Move>,
  tip: string,
) {
  const branches = yield* refsUnder(git, "refs/heads/");
  const old = new Set(Object.values(refsBefore));
  const made: string[] = [];
  for (const { commit, action } of moves.toReversed()) {
    const entered = /^checkout: moving from \S+ to (\S+)$/.exec(action)?.[1];
    if (entered && old.has(commit)) made.unshift(entered);
    if (!entered) old.add(commit);
    if (action.startsWith("commit")) made.push(...[...branches.keys()].filter((name) => branches.get(name) === commit));
  }
  for (const name of made) {
    const commit = branches.get(name);
    if (commit && !(`heads/${name}` in refsBefore) && (yield* git.isAncestor(commit, tip))) return name;
  }
  return undefined;
});

/** A commit of someone else's that the child checked out and built on. What leads up to it is not the child's work. */
export const borrowedBase = Effect.fnUntraced(function* (
  git: Git,
  moves: ReadonlyArray<Move>,
  refs: Refs,
  tip: string,
) {
  const isCheckout = ({ action }: Move): boolean => action.startsWith("checkout:");
  const made = new Set(
    moves.filter((move) => !isCheckout(move) && !move.action.startsWith("reset:")).map(({ commit }) => commit),
  );
  const own = [refs.start, refs.tip, refs.saved].filter((commit) => commit !== undefined);
  for (const commit of new Set(moves.filter(isCheckout).map((move) => move.commit))) {
    if (made.has(commit) || !(yield* git.isAncestor(commit, tip))) continue;
    if ((yield* Effect.filter(own, (known) => git.isAncestor(commit, known))).length === 0) return commit;
  }
  return refs.base && (yield* git.isAncestor(refs.base, tip)) ? refs.base : undefined;
});

/** The child's commits that are the tips of other branches which it made, and that the work up to `tip` lacks. */
export const sideBranches = Effect.fnUntraced(function* (
  git: Git,
  { refsBefore }: Note,
  moves: ReadonlyArray<Move>,
  tip: string,
) {
  const made = new Set(moves.filter(({ action }) => action.startsWith("commit")).map(({ commit }) => commit));
  const tips = [...(yield* refsUnder(git, "refs/heads/"))]
    .filter(([name, commit]) => made.has(commit) && refsBefore[`heads/${name}`] !== commit)
    .map(([, commit]) => commit);
  return yield* Effect.filter(tips, (commit) => Effect.map(git.isAncestor(commit, tip), (has) => !has));
});

/**
 * The newest commit of each line of work that `HEAD` has been on and that nothing else keeps. The work's own
 * branch does not count, because saving is about to move it.
 */
export const leftCommits = Effect.fnUntraced(function* (
  git: Git,
  moves: ReadonlyArray<Move>,
  kept: ReadonlyArray<string>,
  branch: string | null,
) {
  const revisions = [...moves.map(({ commit }) => commit), ...kept.map((commit) => `^${commit}`)];
  const args = [
    "rev-list",
    "--parents",
    "--stdin",
    "--not",
    `--exclude=${branch ?? ""}`,
    "--branches",
    "--tags",
    "--remotes",
  ];
  const lines = (yield* git.raw(args, `${revisions.join("\n")}\n`)).split("\n").filter(Boolean);
  const parents = new Set(lines.flatMap((line) => line.split(" ").slice(1)));
  return lines.flatMap((line) => line.split(" ", 1)).filter((commit) => !parents.has(commit));
});

function overlap(some: ReadonlyArray<Difference>, others: ReadonlyArray<Difference>): boolean {
  const names = new Set(some.map(({ name }) => name));
  return others.some(({ name }) => withParents(name).some((part) => names.has(part)));
}

/** The same author, dates and message, so that saving again gives the same commits and the branch only grows. */
const copyCommit = Effect.fnUntraced(function* (git: Git, commit: string, tree: string, parent: string) {
  const [headers = "", ...message] = (yield* git.raw(["cat-file", "commit", commit])).split("\n\n");
  const people = headers.split("\n").filter((line) => /^(author|committer|encoding) /.test(line));
  const object = [[`tree ${tree}`, `parent ${parent}`, ...people].join("\n"), ...message].join("\n\n");
  return (yield* git.raw(["hash-object", "-t", "commit", "-w", "--stdin"], object)).trim();
});

/**
 * The child's commits from `start` to `tip` as they go on its branch: without links out of the worktree, and directly
 * on `head` if they touch no file that was uncommitted. History that has merges, or was pushed, stays as it is.
 */
export const commitsForBranch = Effect.fnUntraced(function* (git: Git, head: string, start: string, tip: string) {
  const steps: Array<{ commit: string; changes: Difference[]; hadLinks: boolean }> = [];
  for (const line of yield* git.lines("rev-list", "--reverse", "--parents", `${start}..${tip}`)) {
    const [commit = "", ...parents] = line.split(" ");
    if (parents.join() !== (steps.at(-1)?.commit ?? start)) return tip;
    const all = yield* differences(git, start, commit);
    const links = yield* linksOut(git, all);
    steps.push({ commit, changes: all.filter((change) => !links.includes(change)), hadLinks: links.length > 0 });
  }
  const [first] = steps;
  if (!first) return tip === start ? head : tip;
  if (yield* git.text("for-each-ref", "--count=1", "--contains", first.commit, "refs/remotes")) return tip;

  const uncommitted = yield* differences(git, head, start);
  const own = steps.flatMap(({ changes }) => changes);
  const base = overlap(uncommitted, own) || overlap(own, uncommitted) ? start : head;
  if (base === start && !steps.some(({ hadLinks }) => hadLinks)) return tip;
  let parent = base;
  for (const { commit, changes } of steps) {
    const tree = yield* treeWith(git.cwd, base, changes);
    if (tree !== (yield* git.text("rev-parse", `${parent}^{tree}`)))
      parent = yield* copyCommit(git, commit, tree, parent);
  }
  return parent;
});
