// Pi's bash puts each command in a process group of its own, and `cmd &` outlives its call, so killing a child
// does not reach all that it started. They all inherit its environment, though: a variable there finds them.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";

const MOST_SWEEPS = 5;

/** The name of a variable that marks one run. A grandchild's commands carry its ancestors' too. */
export const newRunTag = (): string => `PI_SUBAGENT_RUN_${randomUUID().replaceAll("-", "")}`;

function carries(pid: string, tag: string): boolean {
  try {
    return readFileSync(`/proc/${pid}/environ`).includes(`${tag}=`);
  } catch {
    // It has ended, or is another user's.
    return false;
  }
}

function taggedProcesses(tag: string): number[] {
  if (process.platform === "linux")
    return readdirSync("/proc")
      .filter((name) => /^\d+$/.test(name) && carries(name, tag))
      .map(Number);
  // On Windows a job object ends a process's children with it.
  if (process.platform !== "darwin") return [];
  const table = execFileSync("/bin/ps", ["-xwwE", "-o", "pid=,command="], {
    encoding: "utf8",
    env: {},
    maxBuffer: 2 ** 28,
  });
  return table
    .split("\n")
    .filter((row) => row.includes(`${tag}=`))
    .map((row) => Number.parseInt(row, 10));
}

/** Kills every other process that carries the tag. It looks again, since one may fork while it is being found. */
export function killStrays(tag: string): void {
  for (let sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    const strays = taggedProcesses(tag).filter((pid) => pid > 1 && pid !== process.pid);
    if (strays.length === 0) return;
    for (const pid of strays) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It ended by itself.
      }
    }
  }
}
