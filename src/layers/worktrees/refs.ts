// The refs of one worktree, under `refs/subagent/<folder name>/`. A continued child shares its folder and branch with
// the children before it, so what holds for all of them is kept in git and not in any one record.
import { basename } from "node:path";
import * as Effect from "effect/Effect";
import { Git, rawName } from "./git.ts";
import type { Step } from "./system.ts";

export interface Place {
  readonly root: string;
  readonly path: string;
  readonly branch: string | null;
}

export interface Refs {
  /** What the child found in the worktree: the snapshot, and anything that the set-up command changed. */
  readonly start?: string | undefined;
  /** Set if the child checked out someone else's commit. Its changes then count from there. */
  readonly base?: string | undefined;
  /** The child's commits on top of `start`. The branch has the same changes, but may leave the snapshot out. */
  readonly tip?: string | undefined;
  /** What saving last put on the branch. */
  readonly saved?: string | undefined;
  /** The `tip` that was last applied. */
  readonly applied?: string | undefined;
}

type Updates = ReadonlyArray<readonly [ref: string, commit: string | undefined]>;

export const refOf = ({ path }: Place, name: string): string => `refs/subagent/${basename(path)}/${name}`;

/** Each ref under the prefix, by the rest of its name. */
export const refsUnder = (git: Git, prefix: string): Step<Map<string, string>> =>
  Effect.map(
    git.lines("for-each-ref", "--format=%(refname) %(objectname)", prefix),
    (lines) => new Map(lines.map((line) => line.slice(prefix.length).split(" ") as [string, string])),
  );

export const readRefs = (place: Place): Step<Refs> =>
  Effect.map(refsUnder(new Git(place.root), refOf(place, "")), (refs) => Object.fromEntries(refs));

/** Sets all of these refs or none. One without a commit is deleted. */
export const updateRefs = (git: Git, updates: Updates): Step<unknown> => {
  const script = updates.map(([ref, commit]) => (commit ? `update ${ref} ${commit}\n` : `delete ${ref}\n`)).join("");
  return git.raw(["update-ref", "-m", "subagent", "--stdin"], rawName(script));
};

export const writeRefs = (place: Place, refs: Refs, others: Updates = []): Step<unknown> =>
  updateRefs(new Git(place.root), [
    ...Object.entries(refs).map(([name, commit]) => [refOf(place, name), commit] as const),
    ...others,
  ]);

/**
 * The commit of the work's branch, and the commit to read the work from, which differs while the branch leaves out
 * the snapshot. A branch that was deleted and made again by someone else has only the name in common, and is not found.
 */
export const findBranch = Effect.fnUntraced(function* ({ root, branch }: Place, { saved, tip }: Refs) {
  const git = new Git(root);
  const ref = `refs/heads/${branch}`;
  const commit = branch && saved ? yield* git.find(ref) : undefined;
  if (!commit || !saved) return undefined;
  if (commit === saved) return { commit, tip: tip ?? commit };
  return (yield* git.lines("rev-list", "--walk-reflogs", ref)).includes(saved) ? { commit, tip: commit } : undefined;
});

/** The same, unless the user has merged the branch. A continued child then starts from the working copy again. */
export const findUnmergedBranch = Effect.fnUntraced(function* (place: Place) {
  const found = yield* findBranch(place, yield* readRefs(place));
  return found && !(yield* new Git(place.root).isAncestor(found.commit, "HEAD")) ? found : undefined;
});

/** Where the changes up to `tip` that have not been applied begin. */
export const unappliedSince = Effect.fnUntraced(function* (git: Git, { applied, base, start }: Refs, tip: string) {
  const first = base ?? start ?? "HEAD";
  // The child may have amended what was applied, so that is compared with as it is, and not through its history.
  if (applied && (yield* git.isAncestor(first, applied)) && (yield* git.isAncestor(first, tip))) return applied;
  return yield* git.text("merge-base", tip, first, ...(applied ? [applied] : []));
});

/** The checkout that is on this branch, or an empty string. */
export const checkoutOn = (git: Git, branch: string): Step<string> =>
  git.text("for-each-ref", "--format=%(worktreepath)", `refs/heads/${branch}`);

/** `wanted`, or the first of `wanted-2`, `wanted-3` and so on that git would accept as a new branch. */
export const freeBranchName = Effect.fnUntraced(function* (git: Git, wanted: string, reserved: ReadonlyArray<string>) {
  // Branches are files, so case may not tell them apart, and one named `subagent` leaves no room for `subagent/x`.
  const taken = [...(yield* refsUnder(git, "refs/heads/")).keys(), ...reserved].map((name) => name.toLowerCase());
  const stem = taken.some((name) => wanted.startsWith(`${name}/`)) ? wanted.replaceAll("/", "-") : wanted;
  for (let count = 1; ; count++) {
    const name = count === 1 ? stem : `${stem}-${count}`;
    if (!taken.some((other) => `${other}/`.startsWith(`${name.toLowerCase()}/`))) return name;
  }
});
