import { type ExtensionAPI, parseArgs } from "@earendil-works/pi-coding-agent";
import type { Origin, Pi } from "../layers/pi.ts";
import { LEVELS_FLAG } from "../layers/runner/command-line.ts";
import { actAsChild } from "./child/child.ts";
import { joinParent } from "./child/own-process.ts";
import { registerCommands } from "./commands/commands.ts";
import type { Setting } from "./core.ts";
import { carryNotes, holdOpenForChildren, type Place } from "./delivery.ts";
import { acceptSpawnEvents } from "./events.ts";
import { registerRenderers } from "./screen/renderers.ts";
import { type CurrentSession, trackSession } from "./session.ts";
import { watchSteering } from "./steering.ts";
import { registerTools } from "./tools/tools.ts";
import { warmUp } from "./warm-up.ts";

const OUTDATED =
  "pi-subagent-inbox has changed on disk, and this Pi still runs the version that it started with. Restart Pi to use the new one.";

/** A Pi that can start children: the user's own, or a child that has levels left. */
function actAsParent(pi: ExtensionAPI, origin: Origin, place: Place, asChild: Setting["asChild"]): CurrentSession {
  const childExtension: Pi["Service"]["childExtension"] = (setting) => (child) => {
    if (setting.config.levels > 0) actAsParent(child, origin, "in-process", () => setting);
    return actAsChild(child, setting);
  };
  const session = trackSession(pi, { ...origin, asChild, childExtension }, place === "top");
  const steered = watchSteering(pi);
  registerTools(pi, session, steered);
  carryNotes(pi, session);
  holdOpenForChildren(pi, session, steered, place);
  acceptSpawnEvents(pi, session);
  return session;
}

export function activate(pi: ExtensionAPI, { outdated, ...origin }: Origin & { readonly outdated: boolean }): void {
  const levels = parseArgs(process.argv.slice(2)).unknownFlags.get(LEVELS_FLAG);
  if (levels !== undefined) {
    const asChild = joinParent(pi, origin);
    if (Number(levels) > 0) actAsParent(pi, origin, "process", asChild);
    return;
  }
  const session = actAsParent(pi, origin, "top", () => undefined);
  registerCommands(pi, session);
  registerRenderers(pi);
  warmUp(pi, session);
  if (outdated) pi.on("session_start", () => session().screen.say(OUTDATED, "warning"));
}
