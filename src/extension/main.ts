import { type ExtensionAPI, parseArgs } from "@earendil-works/pi-coding-agent";
import { LEVELS_FLAG } from "../layers/runner/command-line.ts";
import { actAsChild } from "./child/child.ts";
import { registerCommands } from "./commands/commands.ts";
import { carryNotes, holdOpenForChildren } from "./delivery.ts";
import { acceptSpawnEvents } from "./events.ts";
import { registerRenderers } from "./screen/renderers.ts";
import { type Origin, trackSession } from "./session.ts";
import { watchSteering } from "./steering.ts";
import { registerTools } from "./tools/tools.ts";

function actAsParent(pi: ExtensionAPI, origin: Origin): void {
  const session = trackSession(
    pi,
    origin,
    (levels, models) => (child) => runInChild(child, { ...origin, place: "in-process", models }, levels),
  );
  const steered = watchSteering(pi);
  registerTools(pi, session, steered);
  carryNotes(pi, session);
  holdOpenForChildren(pi, session, steered, origin.place);
  acceptSpawnEvents(pi, session);
  if (origin.place !== "top") return;
  registerCommands(pi, session);
  registerRenderers(pi);
}

function runInChild(pi: ExtensionAPI, origin: Origin, levels: number): void {
  if (levels > 0) actAsParent(pi, origin);
  actAsChild(pi);
}

export function activate(pi: ExtensionAPI, { entry }: { entry: string; build: string; outdated: boolean }): void {
  const flags = parseArgs(process.argv.slice(2)).unknownFlags;
  if (!flags.has(LEVELS_FLAG)) {
    actAsParent(pi, { entry, place: "top" });
    return;
  }
  pi.registerFlag(LEVELS_FLAG, { type: "string" });
  runInChild(pi, { entry, place: "process" }, Number(flags.get(LEVELS_FLAG)));
}
