import { type ExtensionAPI, parseArgs } from "@earendil-works/pi-coding-agent";
import { LEVELS_FLAG, TAG_FLAG } from "../layers/runner/command-line.ts";
import { killStrays } from "../layers/runner/strays.ts";
import { actAsChild } from "./child/child.ts";
import { registerCommands } from "./commands/commands.ts";
import { carryNotes, holdOpenForChildren } from "./delivery.ts";
import { acceptSpawnEvents } from "./events.ts";
import { registerRenderers } from "./screen/renderers.ts";
import { type Place, trackSession } from "./session.ts";
import { registerTools } from "./tools/tools.ts";

function actAsParent(pi: ExtensionAPI, entry: string, place: Place): void {
  const session = trackSession(pi, place, {
    entry,
    childExtension: (levels) => (child) => runInChild(child, entry, "in-process", levels),
  });
  registerTools(pi, session);
  carryNotes(pi, session);
  holdOpenForChildren(pi, session, place);
  acceptSpawnEvents(pi, session);
  if (place !== "top") return;
  registerCommands(pi, session);
  registerRenderers(pi);
}

function runInChild(pi: ExtensionAPI, entry: string, place: Place, levels: number): void {
  if (levels > 0) actAsParent(pi, entry, place);
  actAsChild(pi);
}

export function activate(pi: ExtensionAPI, entry: string): void {
  const flags = parseArgs(process.argv.slice(2)).unknownFlags;
  if (!flags.has(LEVELS_FLAG)) {
    actAsParent(pi, entry, "top");
    return;
  }
  for (const flag of [LEVELS_FLAG, TAG_FLAG]) pi.registerFlag(flag, { type: "string" });
  runInChild(pi, entry, "process", Number(flags.get(LEVELS_FLAG)));
  // A parent that was killed cannot clear up after its child.
  const tag = flags.get(TAG_FLAG);
  pi.on("session_shutdown", ({ reason }) => {
    if (reason === "quit" && typeof tag === "string") killStrays(tag);
  });
}
