import type { WriteBoundary } from "../services/schemas/plan.ts";
import { isInside, realPath } from "./files.ts";

/** Whether a place, wherever its links lead, is in a closed folder and outside the child's own worktree. */
export function isClosed(place: string, { closed, worktree }: WriteBoundary): boolean {
  const holds = (folder: string): boolean => isInside(realPath(folder), realPath(place));
  return !holds(worktree) && closed.some(holds);
}
