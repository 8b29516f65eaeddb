import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `check` gives something truthy, and gives that. It asks less often as it goes on, to spare the CPU. */
export async function until(check, describe = () => String(check), limitMs = 45_000) {
  const start = Date.now();
  for (; Date.now() < start + limitMs; await sleep(Math.min(50, 5 + (Date.now() - start) / 20))) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${describe()}`);
}
