import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { LIMITS } from "../services/schemas/request.ts";

/** Reads a file that a person wrote. Throws with a reason that can follow its name. */
export function readText(path: string): string {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error("it is not a regular file");
  if (stats.size > LIMITS.fileBytes) throw new Error("it is larger than the limit of 1 MB");
  return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
}

export const resolvePath = (base: string, path: string): string =>
  resolve(
    base,
    path.replace(/^~(?=$|[\\/])/, () => homedir()),
  );

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** Where a path leads through symlinks, even if its end does not exist yet. */
export const realPath = (path: string): string =>
  existsSync(path) || dirname(path) === path
    ? realpathSync.native(path)
    : join(realPath(dirname(path)), basename(path));
