import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `check` gives something truthy, and gives that. */
export async function until(check, describe = () => String(check), limitMs = 45_000) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(5)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${describe()}`);
}
