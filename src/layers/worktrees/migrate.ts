// Format versions 1 and 2 kept work in the user's repository: on a branch, under hidden refs, and in a linked worktree.

import { createHash } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { attempt, type ChildError } from "../../services/schemas/errors.ts";
import { isUnfinished, type OldWork, type Paths, Work } from "../../services/schemas/work.ts";
import type { Saved } from "../../services/support/worktrees.ts";
import { KEPT_BECAUSE } from "../../services/wording/work.ts";
import { NO_REMARKS, readChange, storeChange } from "./change.ts";
import { readFiles } from "./files.ts";
import { Git, locate, rawName } from "./git.ts";
import { makeStore, noteIn, pin, storeGit, storeOf, throwAway, workbench } from "./store.ts";
import { remove, type Step, statOf } from "./system.ts";
import { changesIn, differences } from "./trees.ts";

const REFS = "refs/subagent/";
export const migratedNote = noteIn("migrated", Work);

const refsUnder = (user: Git, prefix: string): Step<Map<string, string>> =>
  Effect.map(
    user.lines(["for-each-ref", "--format=%(refname) %(objectname)", prefix]),
    (lines) => new Map(lines.map((line) => line.slice(prefix.length).split(" ") as [string, string])),
  );

/** The refs under `left/` keep commits that a child moved away from, so they stay until its work is closed. */
export const removeOldRefs = Effect.fnUntraced(function* ({ root, path }: Paths, keepLeft = false) {
  const user = new Git(root);
  const names = [...(yield* refsUnder(user, REFS)).keys()].filter(
    (name) =>
      name.startsWith("snapshots/") ||
      (name.startsWith(`${basename(path)}/`) && !(keepLeft && name.includes("/left/"))),
  );
  if (names.length > 0)
    yield* user.run(["update-ref", "--stdin"], names.map((name) => `delete ${REFS}${name}\n`).join(""));
});

/** A commit's files as git would put them on the disk. */
const bytesOf = Effect.fnUntraced(function* (work: Paths, commit: string) {
  const { git, scratch } = yield* workbench(work);
  const files = join(scratch, "files");
  const gitFolder = yield* new Git(work.root).text(["rev-parse", "--absolute-git-dir"]);
  const user = new Git(scratch, { GIT_DIR: gitFolder, GIT_INDEX_FILE: join(scratch, "user-index") }).at(files);
  yield* attempt(() => mkdir(files));
  yield* user.run(["-c", "core.sparseCheckout=false", "read-tree", "--reset", "-u", commit]);
  const names = yield* user.records(["ls-files"]);
  // What a sparse checkout left out of the old worktree was not deleted by the child.
  const sparse = statOf(join(work.path, ".git")) ? yield* new Git(work.path).records(["ls-files", "-t"]) : [];
  const skipped = new Set(sparse.filter((entry) => entry.startsWith("S")).map((entry) => entry.slice(2)));
  return (yield* readFiles(
    git.at(files),
    names.filter((name) => !skipped.has(name)),
  )).tree;
}, Effect.scoped);

const convert = Effect.fnUntraced(function* (
  paths: Paths,
  { was, branchName, keptFiles }: OldWork,
): Effect.fn.Return<Work, ChildError, Scope.Scope> {
  const user = new Git(paths.root);
  const refs = yield* refsUnder(user, `${REFS}${basename(paths.path)}/`);
  const onBranch = branchName ? yield* user.find(`refs/heads/${branchName}`) : "";
  const branch = branchName && onBranch ? { name: branchName, commit: refs.get("saved") ?? onBranch } : null;
  // Version 2 wrote `start` when set-up had ended. Before that, nothing in the folder was a child's work.
  const hasFolder = statOf(join(paths.path, ".git")) !== undefined && (was !== "open" || refs.has("start"));
  // A branch could leave the snapshot out, and `tip` has the same changes with it.
  const isUsers = onBranch !== "" && onBranch !== refs.get("saved");
  const tip = hasFolder ? yield* new Git(paths.path).find("HEAD") : isUsers ? onBranch : (refs.get("tip") ?? "");
  if (!tip) return { state: "unchanged", ...paths, change: null, branch };

  const isApplied = was === "applied" && !hasFolder;
  const start = refs.get("base") ?? refs.get("start") ?? "HEAD";
  const from = (!isApplied && refs.get("applied")) || (yield* user.text(["merge-base", start, tip]));
  const head = yield* user.text(["merge-base", "HEAD", from]);
  yield* makeStore(paths.root, storeOf(paths));
  const bench = yield* workbench(paths);
  const base = yield* bytesOf(paths, from);
  yield* pin(bench.git, [base, `^${head}^{tree}`]);
  const folder = hasFolder
    ? { head, snapshot: base, base, readyAt: statOf(join(paths.path, ".git"))?.ctimeMs ?? 0 }
    : null;
  const { changes, remarks } = folder
    ? yield* readChange(bench, paths, folder, keptFiles.map(rawName))
    : { changes: yield* differences(bench.git, base, yield* bytesOf(paths, tip)), remarks: NO_REMARKS };
  const change = changes.length > 0 ? yield* storeChange(bench, changes) : null;
  if (isApplied) return { state: "applied", ...paths, change, branch };
  if (branchName && !branch && !folder) return { state: "discarded", ...paths, change, branch };
  if (change) return { state: "saved", ...paths, folder, change, branch, remarks, conflicts: [] };
  return folder
    ? { state: "kept", ...paths, folder, change, branch, remarks, reason: KEPT_BECAUSE.nothingToApply }
    : { state: "unchanged", ...paths, change, branch };
}, Effect.scoped);

/** The result is written down before anything old goes, since Pi may be killed and a forked session has the record too. */
export const migrate = Effect.fn("Worktrees.migrate")(function* (
  home: string,
  old: OldWork,
): Effect.fn.Return<Saved, ChildError> {
  // Version 1 stored only the child's folder in the checkout, and no path for a worktree that was gone.
  const { root, prefix } = yield* locate(old.root);
  const path = old.path || join(home, createHash("sha256").update(`${old.branchName}`).digest("hex").slice(0, 8));
  const paths = { root, path, cwd: prefix || !old.cwd ? resolve(path, prefix) : old.cwd };
  yield* attempt(() => mkdir(home, { recursive: true, mode: 0o700 }));
  const work = (yield* migratedNote.read(paths)) ?? (yield* convert(paths, old));
  if (statOf(storeOf(paths))) yield* migratedNote.write(paths, work);
  if (statOf(join(path, ".git"))?.isFile()) {
    const registration = yield* new Git(path).text(["rev-parse", "--absolute-git-dir"]);
    yield* Effect.forEach([join(path, ".git"), registration], remove);
    if (!isUnfinished(work)) yield* throwAway(home, path);
  }
  yield* remove(`${path}.json`);
  yield* removeOldRefs(paths, true);
  const change = work.state === "old" ? null : work.change;
  return { work, changes: change ? yield* changesIn(storeGit(storeOf(paths)), change) : [] };
});
