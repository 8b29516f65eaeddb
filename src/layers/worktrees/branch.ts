// The one thing that the user's repository gets: a branch with the child's changes to files that held no draft.

import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Equal from "effect/Equal";
import * as Semaphore from "effect/Semaphore";
import { Branch, type Paths, type UnfinishedWork } from "../../services/schemas/work.ts";
import { Git } from "./git.ts";
import { replayCommits } from "./history.ts";
import { withObjectsOf } from "./repository.ts";
import { noteIn, storeOf, type Workbench } from "./store.ts";
import { type Difference, type Entry, isAbsent, setEntries } from "./trees.ts";

const PREFIX = "subagent/";
/** A name is chosen and taken in one step. */
const naming = Semaphore.makeUnsafe(1);
const branchNote = noteIn("branch", Branch);

const slugOf = (label: string): string =>
  Array.from(label.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-"))
    .slice(0, 40)
    .join("")
    .replace(/^-|-$/g, "") || "work";

/** `wanted`, or the first of `wanted-2`, `wanted-3` and so on that git would accept as a new branch. */
const freeName = Effect.fnUntraced(function* (user: Git, wanted: string, refused: ReadonlyArray<string>) {
  const branches = yield* user.lines(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]);
  // Branches are files, so case may not tell them apart, and one named `subagent` leaves no room for `subagent/x`.
  const taken = [...branches, ...refused].map((name) => name.toLowerCase());
  const stem = taken.some((name) => wanted.toLowerCase().startsWith(`${name}/`)) ? wanted.replaceAll("/", "-") : wanted;
  for (let count = 1; ; count++) {
    const name = count === 1 ? stem : `${stem}-${count}`;
    if (!taken.some((other) => `${other}/`.startsWith(`${name.toLowerCase()}/`))) return name;
  }
});

/** The branch of a piece of work. If Pi was killed right after making one, the record does not have it yet. */
export const currentBranch = Effect.fnUntraced(function* (work: UnfinishedWork) {
  const noted = yield* branchNote.read(work);
  if (!noted || Equal.equals(noted, work.branch)) return work.branch;
  return (yield* new Git(work.root).find(`refs/heads/${noted.name}`)) === noted.commit ? noted : work.branch;
});

/** Deletes a branch that is as we left it and is not checked out. Gives what is left of it. */
export const removeBranch = Effect.fnUntraced(function* (root: string, branch: Branch | null, alsoIfChosen = false) {
  if (!branch) return null;
  const [user, ref] = [new Git(root), `refs/heads/${branch.name}`];
  const found = yield* user.text(["for-each-ref", "--format=%(objectname)%(worktreepath)", ref]);
  const isOurs = alsoIfChosen || /^subagent[/-]/.test(branch.name);
  if (found !== branch.commit || !isOurs) return found ? branch : null;
  yield* user.run(["update-ref", "-d", ref, branch.commit]);
  return null;
});

/**
 * Makes the commits with the user's own configuration and filters, but with the store as the place for new objects.
 * Only what the last commit needs is then handed to the user's repository. Gives the changed names that it lacks.
 */
export const commitForUser = Effect.fnUntraced(function* (
  { scratch }: Workbench,
  work: Paths,
  head: string,
  changes: ReadonlyArray<Difference>,
  {
    commits,
    isPrivate,
    message,
  }: { commits: ReadonlyArray<string>; isPrivate(entry: Entry): boolean; message: string },
) {
  const open = changes.filter((change) => !isPrivate(change));
  if (open.length === 0) return { commit: head, lacks: changes.map(({ name }) => name) };
  const user = new Git(work.root);
  const git = new Git(work.path, {
    GIT_DIR: yield* user.text(["rev-parse", "--absolute-git-dir"]),
    GIT_WORK_TREE: work.path,
    GIT_INDEX_FILE: join(scratch, "branch-index"),
    GIT_OBJECT_DIRECTORY: join(storeOf(work), "objects"),
    ...(commits.length > 0 && withObjectsOf(work.path)),
  });
  const added = open.filter(({ before }) => isAbsent(before)).map(({ name }) => `./${name}`);
  const ignored = new Set(yield* git.records(["check-ignore", "--no-index", "--stdin"], added, 1));
  const taken = open.filter(({ name }) => !ignored.has(`./${name}`));
  // A filter may keep a version's content in the child's repository, as Git LFS does. So only the last one goes.
  const filters = yield* git.attribute(
    "filter",
    taken.map(({ name }) => name),
  );
  // Later versions of a file may still hold the draft that an earlier one brought in.
  const tainted = new Set<string>();
  const replayed = yield* replayCommits(git, commits, head, (entry) => {
    if (isPrivate(entry)) tainted.add(entry.name);
    return filters.get(entry.name) === "unspecified" && !tainted.has(entry.name);
  });
  yield* setEntries(git, taken.filter(isAbsent));
  yield* git.records(
    ["update-index", "--add", "--replace", "--stdin"],
    taken.filter((entry) => !isAbsent(entry)).map(({ name }) => name),
  );
  const commit = yield* git.commitIndex(replayed, message);
  const { output } = yield* git.run(["pack-objects", "--quiet", "--revs", "--stdout"], `${commit}\n^${head}\n`);
  yield* user.run(["unpack-objects", "-q"], output);
  return { commit, lacks: changes.map(({ name }) => name).filter((name) => !filters.has(name)) };
});

/** Puts the branch on a commit. One that the user has touched stays, and a new one goes beside it. */
export const moveBranch = Effect.fnUntraced(
  function* (work: UnfinishedWork, commit: string, chosen: string | undefined, label: string) {
    const [user, earlier] = [new Git(work.root), work.branch];
    const isOurs = !chosen || earlier?.name.startsWith(chosen);
    yield* removeBranch(work.root, earlier, isOurs);
    const refused: string[] = [];
    const create = Effect.gen(function* () {
      const name = yield* freeName(user, (isOurs && earlier?.name) || chosen || PREFIX + slugOf(label), refused);
      refused.push(name);
      yield* branchNote.write(work, { name, commit });
      yield* user.run(["update-ref", "-m", "subagent", `refs/heads/${name}`, commit, ""]);
      return { name, commit } satisfies Branch;
    });
    // Another Pi may have taken the name just now, or a killed git may have left it locked.
    return yield* Effect.retry(create, { times: 2 });
  },
  naming.withPermit,
  Effect.uninterruptible,
);
