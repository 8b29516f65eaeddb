// Beside each worktree is its store, a bare repository that only this package uses. It holds files as the bytes that
// they are on disk, with no filter and no change of line ends, and borrows whatever the user's repository has already.

import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { attempt, type ChildError } from "../../services/schemas/errors.ts";
import { Owner } from "../../services/schemas/stored.ts";
import type { Paths } from "../../services/schemas/work.ts";
import type { Variables } from "../../services/support/worktrees.ts";
import { isInside, realPath } from "../system/files.ts";
import { isGone, isRunningElsewhere, thisProcess } from "../system/owner.ts";
import { Git } from "./git.ts";
import { fault, inBatches, remove, run, type Step, statOf } from "./system.ts";

const TRASH = ".removed";
const TRASH_WAIT_MS = 1000;
const SCRATCH = /^(\d+)-.*\.scratch$/;
const NO_CONVERSION = "* -text -filter -ident !eol !working-tree-encoding\n";
const emptyingTrash = Semaphore.makeUnsafe(1);

export const storeOf = ({ path }: Pick<Paths, "path">): string => `${path}.git`;
export const storeGit = (store: string): Git => new Git(store, { GIT_DIR: store });

/**
 * Makes a git folder that is empty but for the objects that it borrows from `user`. Gives the user's git folder, which
 * for a linked worktree is the common one and then its own.
 */
export const initBorrowing = Effect.fnUntraced(function* (user: Git, folder: string, env: Variables = {}) {
  const paths = ["--path-format=absolute", "--git-path", "objects", "--git-common-dir", "--git-dir"];
  const [format, objects = "", ...gitFolders] = yield* user.lines(["rev-parse", "--show-object-format", ...paths]);
  const init = ["init", "--quiet", "--template=", `--object-format=${format}`];
  yield* new Git(dirname(folder), { GIT_DIR: folder, GIT_DEFAULT_REF_FORMAT: "files", ...env }).run(init);
  yield* attempt(() => writeFile(join(folder, "objects/info/alternates"), `${objects}\n`));
  yield* attempt(() => mkdir(join(folder, "info"), { recursive: true }));
  return [...new Set(gitFolders)];
});

export const makeStore = Effect.fnUntraced(function* (root: string, store: string) {
  yield* initBorrowing(new Git(root), store);
  yield* attempt(() => writeFile(join(store, "info/attributes"), NO_CONVERSION));
  return storeGit(store);
});

/** Copies what trees need out of the user's repository, which may drop objects that none of its own refs has. */
export const pin = (store: Git, revisions: ReadonlyArray<string>): Step<unknown> =>
  store.run(["pack-objects", "--quiet", "--revs", "objects/pack/pack"], `${revisions.join("\n")}\n`);

/** Pins what `tip` has beyond `head` and was only borrowed, such as a draft that the user once staged. */
export const pinBorrowed = Effect.fnUntraced(function* (gitFolder: string, tip: string, head: string) {
  const git = storeGit(gitFolder);
  const objects = yield* git.lines(["rev-list", "--objects", "--no-object-names", tip, `^${head}`, `^${head}^{tree}`]);
  const borrowed = yield* inBatches(objects, (id) =>
    statOf(join(gitFolder, "objects", id.slice(0, 2), id.slice(2))) ? "" : `${id}\n`,
  );
  if (borrowed.some(Boolean)) yield* git.run(["pack-objects", "--quiet", "objects/pack/pack"], borrowed.join(""));
});

/** The worktrees that children started from this one, and from those. Their stores borrow its objects. */
export async function nestedIn(path: string): Promise<string[]> {
  const stores = (await readdir(dirname(path))).filter((name) => name.endsWith(".git"));
  const found = stores.map(async (name) => {
    const store = join(dirname(path), name);
    const lender = await readFile(join(store, "objects/info/alternates"), "utf8").catch(() => undefined);
    const folder = store.slice(0, -".git".length);
    return lender && isInside(realPath(path), lender.trim()) ? [folder, ...(await nestedIn(folder))] : [];
  });
  return (await Promise.all(found)).flat();
}

/** Removes a worktree, with those that depend on it. Its store stays only for a change that is to be kept. */
export const removeWorktree = Effect.fnUntraced(function* ({ path }: Paths, keepsChange: boolean) {
  const store = storeOf({ path });
  const nested = statOf(path) ? yield* attempt(() => nestedIn(path)) : [];
  const stores = [...nested.map((path) => storeOf({ path })), ...(keepsChange ? [] : [store])];
  yield* throwAway(dirname(path), path, ...nested, ...stores);
  if (statOf(store)) yield* shrinkStore(store);
});

/** Drops all but the pinned changes. */
const shrinkStore = (store: string): Step<unknown> =>
  attempt(async () => {
    const loose = (await readdir(join(store, "objects"))).filter((name) => name.length === 2);
    const unneeded = [...loose.map((name) => `objects/${name}`), "index", "python", "catch-ups", "branch"];
    await Promise.all(unneeded.map((name) => rm(join(store, name), { recursive: true, force: true })));
  });

/** A folder for the scope's lifetime. It may hold drafts, so it is in `home`, which only its owner can read. */
export const scratchIn = (home: string): Effect.Effect<string, ChildError, Scope.Scope> =>
  Effect.acquireRelease(
    attempt(async () => {
      const scratch = join(home, `${process.pid}-${randomUUID()}.scratch`);
      await mkdir(scratch, { recursive: true, mode: 0o700 });
      return scratch;
    }),
    (scratch) => Effect.ignore(remove(scratch), { log: true }),
  );

/** The store with an index of its own, and a folder for other files, for the scope's lifetime. */
export const workbench = Effect.fnUntraced(function* (work: Paths) {
  const scratch = yield* scratchIn(dirname(work.path));
  return { scratch, git: storeGit(storeOf(work)).with({ GIT_INDEX_FILE: join(scratch, "index") }) };
});
export type Workbench = Effect.Success<ReturnType<typeof workbench>>;

/** A small file in the store, for what must be known before the session's record has it. */
export function noteIn<S extends Schema.Codec<unknown, unknown>>(name: string, schema: S) {
  const fileOf = (work: Paths): string => join(storeOf(work), name);
  return {
    read: (work: Paths): Step<S["Type"] | undefined> =>
      attempt(async () =>
        statOf(fileOf(work))
          ? Schema.decodeSync(Schema.fromJsonString(schema))(await readFile(fileOf(work), "utf8"))
          : undefined,
      ),
    write: (work: Paths, value: S["Type"]): Step<void> =>
      attempt(async () => {
        await writeFile(`${fileOf(work)}.new`, JSON.stringify(value));
        await rename(`${fileOf(work)}.new`, fileOf(work));
      }),
    remove: (work: Paths): Step<void> => remove(fileOf(work)),
  };
}

const ownerNote = noteIn("owner", Owner);

/** Two Pis can have one session open. Within one Pi, the Supervisor knows who works where. */
export const requireUnused = Effect.fnUntraced(function* (work: Paths) {
  const owner = yield* Effect.orElseSucceed(ownerNote.read(work), () => undefined);
  if (owner && isRunningElsewhere(owner)) return yield* fault(`another Pi has a subagent working in ${work.path}`);
});

export const claim = (work: Paths): Step<void> =>
  Effect.andThen(requireUnused(work), ownerNote.write(work, thisProcess()));

export const release = ownerNote.remove;

/**
 * Takes folders away in one step, so that none is ever found half deleted, and also deletes what a killed Pi left.
 * `rm` is about three times as fast as Node, where there is one. A large `node_modules` can still take a minute, so
 * after a short wait the deleting goes on in the background.
 */
export const throwAway = Effect.fnUntraced(function* (home: string, ...paths: string[]) {
  for (const path of paths.filter(statOf)) yield* attempt(() => rename(path, join(home, randomUUID() + TRASH)));
  const emptyTrash = Effect.gen(function* () {
    for (const name of yield* attempt(() => readdir(home))) {
      const pid = Number(SCRATCH.exec(name)?.[1]);
      if (name.endsWith(TRASH) || (pid > 0 && isGone(pid)))
        yield* Effect.catch(run("rm", ["-rf", join(home, name)], { cwd: home, outlasts: true }), () =>
          remove(join(home, name)),
        );
    }
  });
  const emptying = yield* emptyTrash.pipe(emptyingTrash.withPermit, Effect.ignore, Effect.forkDetach);
  yield* Effect.timeoutOption(Effect.interruptible(Fiber.join(emptying)), TRASH_WAIT_MS);
});
