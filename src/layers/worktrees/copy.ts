// Copies dependencies and other ignored files into a worktree. They are real copies, or clones where the file system
// has them: through a hard link or a symbolic link, writing in the worktree would change the user's own files.

import { constants, type Dirent } from "node:fs";
import {
  copyFile,
  cp,
  lstat,
  mkdir,
  readdir,
  readFile,
  readlink,
  realpath,
  rm,
  rmdir,
  stat,
  symlink,
  writeFile,
} from "node:fs/promises";
import { availableParallelism } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { attempt } from "../../services/schemas/errors.ts";
import { isInside } from "../system/files.ts";
import { isReadable, run, type Step, WINDOWS } from "./system.ts";

/** A folder of the user's, and its counterpart in the worktree. */
export interface Pair {
  readonly from: string;
  readonly to: string;
}

const CP_FLAGS = process.platform === "darwin" ? ["-cRPp"] : ["-RP", "--preserve=timestamps", "--reflink=auto"];
const COPIERS = Math.min(4, availableParallelism());
const MOST_NAMES_PER_COPIER = 500;

/** The files that may name the folder that they are in: links, and the scripts that package managers put in `.bin`. */
async function placeBoundFiles(folder: string): Promise<Dirent[]> {
  const found = (await readdir(folder, { withFileTypes: true }).catch(() => [])).map((entry) => {
    if (entry.isDirectory()) return placeBoundFiles(join(folder, entry.name));
    return entry.isSymbolicLink() || basename(folder) === ".bin" ? [entry] : [];
  });
  return (await Promise.all(found)).flat();
}

/** Where a path is in the worktree, if it is in one of the folders that have a counterpart there. */
export const movedPath = (path: string, moved: ReadonlyArray<Pair>): string | undefined =>
  moved.filter(({ from }) => isInside(from, path)).map(({ from, to }) => join(to, relative(from, path)))[0];

/** A text in which the paths that lead into those folders lead into their counterparts. */
export const movedText = (text: string, moved: ReadonlyArray<Pair>): string => {
  const folders = moved.map(({ from }) => RegExp.escape(from)).join("|");
  return text.replace(new RegExp(`(${folders})(?![\\w.-])`, "g"), (found) => movedPath(found, moved) ?? found);
};

/** A link into the user's checkout, as a workspace has, leads to the same place in the worktree. Others keep their target. */
const copyLink = ({ from, to }: Pair, moved: ReadonlyArray<Pair>): Step<void> =>
  attempt(async () => {
    const target = resolve(dirname(from), await readlink(from));
    // An absolute target may reach the checkout through another link.
    const real = await realpath(target).catch(() => target);
    const inside = movedPath(target, moved) ?? movedPath(real, moved);
    // Windows lets anyone make a junction, but not a symbolic link.
    const type = WINDOWS && (await stat(from).catch(() => null))?.isDirectory() ? "junction" : null;
    await rm(to, { force: true });
    await symlink(inside ? relative(dirname(to), inside) || "." : target, to, type);
  });

/** Several `cp` processes are about twice as fast as Node, which takes over where `cp` is missing or fails. */
const copyContents = Effect.fnUntraced(function* ({ from, to }: Pair) {
  const names = yield* attempt(() => readdir(from));
  const count = Math.min(names.length, Math.max(COPIERS, Math.ceil(names.length / MOST_NAMES_PER_COPIER)));
  const shares = Array.from({ length: count }, (_, share) => names.filter((_, index) => index % count === share));
  const unread: string[] = [];
  const filter = async (path: string, copy: string): Promise<boolean> => {
    const stats = await lstat(path);
    if (stats.isSymbolicLink() || isReadable(path, stats)) return !stats.isSymbolicLink();
    unread.push(path);
    // `cp` leaves an empty folder for one that it may not read.
    if (stats.isDirectory()) await rmdir(copy).catch(() => {});
    return false;
  };
  const withNode = attempt(() => cp(from, to, { recursive: true, preserveTimestamps: true, filter }));
  yield* WINDOWS
    ? withNode
    : Effect.forEach(shares, (share) => run("cp", [...CP_FLAGS, "--", ...share, to], { cwd: from }), {
        concurrency: COPIERS,
      }).pipe(Effect.catch(() => Effect.uninterruptible(withNode)));
  return unread;
});

/**
 * Copies a file, link or folder of `checkout`, and names what could not be read. With `follow`, a link is replaced by a
 * copy of what it leads to.
 */
export const copyInto = Effect.fnUntraced(function* (checkout: Pair, name: string, follow: boolean) {
  const source = join(checkout.from, name);
  const from = follow ? yield* attempt(() => realpath(source).catch(() => source)) : source;
  const to = join(checkout.to, name);
  const stats = yield* attempt(() => lstat(from));
  if (!stats.isSymbolicLink() && !isReadable(from, stats)) return [name];
  yield* attempt(() => mkdir(stats.isDirectory() ? to : dirname(to), { recursive: true }));
  if (stats.isSymbolicLink()) yield* copyLink({ from, to }, [checkout]);
  if (stats.isFile()) yield* attempt(() => copyFile(from, to, constants.COPYFILE_FICLONE));
  if (!stats.isDirectory()) return [];
  const [bound, unread] = yield* Effect.all([attempt(() => placeBoundFiles(from)), copyContents({ from, to })], {
    concurrency: 2,
  });
  const fixUp = (entry: Dirent): Step<void> => {
    const original = join(entry.parentPath, entry.name);
    const copy = join(to, relative(from, original));
    if (entry.isSymbolicLink()) return copyLink({ from: original, to: copy }, [{ from, to }, checkout]);
    return attempt(async () => {
      const script = await readFile(copy, "utf8");
      if (script.startsWith("#!")) await writeFile(copy, movedText(script, [checkout]));
    });
  };
  const copied = bound.filter((entry) => !unread.includes(join(entry.parentPath, entry.name)));
  yield* Effect.forEach(copied, fixUp, { concurrency: 16, discard: true });
  return unread.map((path) => join(name, relative(from, path)));
});
