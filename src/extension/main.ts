import { type ExtensionAPI, parseArgs } from "@earendil-works/pi-coding-agent";
import { watchStarts } from "../layers/pi/internals/user-actions.ts";
import type { Build } from "../services/support/child-code.ts";
import { type ChildCode, LEVELS_FLAG } from "../services/support/child-code.ts";
import { Lending } from "../services/support/lending.ts";
import { actAsChild } from "./child/child.ts";
import { requestsThrough } from "./child/model-requests.ts";
import { joinParent } from "./child/own-process.ts";
import { registerCommands } from "./commands/commands.ts";
import type { Startup } from "./core.ts";
import { carryNotes, holdOpenForChildren, type Location } from "./delivery.ts";
import { acceptSpawnEvents } from "./events.ts";
import { keepNotesAutomatic } from "./initiator.ts";
import { registerRenderers } from "./screen/renderers.ts";
import { type CurrentSession, trackSession } from "./session.ts";
import { watchSteering } from "./steering.ts";
import { registerTools } from "./tools/tools.ts";
import { warmUp } from "./warm-up.ts";

const OUTDATED =
  "pi-subagent-inbox has changed on disk, and this Pi still runs the version that it started with. Restart Pi to use the new one.";

/** A Pi that can start children: the user's own, or a child that has levels left. */
function actAsParent(pi: ExtensionAPI, build: Build, location: Location, asChild: Startup["asChild"]): CurrentSession {
  const extension: ChildCode["Service"]["extension"] = (environment) => async (child) => {
    if (environment.config.levels > 0) actAsParent(child, build, "in-process", () => environment);
    child.on("session_start", await actAsChild(child, environment, build));
  };
  const childCode = { ...build, extension, requests: requestsThrough };
  const session = trackSession(pi, { asChild, childCode }, location === "top");
  const steered = watchSteering(pi);
  registerTools(pi, session, steered);
  carryNotes(pi, session);
  holdOpenForChildren(pi, session, steered, location);
  acceptSpawnEvents(pi, session);
  return session;
}

export function activate(pi: ExtensionAPI, { outdated, ...build }: Build & { readonly outdated: boolean }): void {
  const levels = parseArgs(process.argv.slice(2)).unknownFlags.get(LEVELS_FLAG);
  if (levels !== undefined) {
    const asChild = joinParent(pi, build);
    if (Number(levels) > 0) actAsParent(pi, build, "process", asChild);
    return;
  }
  const session = actAsParent(pi, build, "top", () => undefined);
  registerCommands(pi, session);
  registerRenderers(pi);
  keepNotesAutomatic(pi);
  watchStarts();
  pi.on("session_start", () => session().run(Lending.use((lending) => lending.watchExtensions)));
  warmUp(pi, session);
  if (outdated) pi.on("session_start", () => session().screen.say(OUTDATED, "warning"));
}
