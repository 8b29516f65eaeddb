import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import * as NodeChildProcessSpawner from "@effect/platform-node/NodeChildProcessSpawner";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as NodePath from "@effect/platform-node/NodePath";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as References from "effect/References";
import type { Agents } from "../services/agents.ts";
import type { Dialogs } from "../services/dialogs.ts";
import type { Host } from "../services/host.ts";
import type { Labeler } from "../services/labeler.ts";
import type { Ledger } from "../services/ledger.ts";
import type { Notifier } from "../services/notifier.ts";
import type { Planner } from "../services/planner.ts";
import { Runner } from "../services/runner.ts";
import type { Settings } from "../services/settings.ts";
import type { Supervisor } from "../services/supervisor.ts";
import type { Transcripts } from "../services/transcripts.ts";
import type { Worktrees } from "../services/worktrees.ts";
import { AgentsLive } from "./config/agents.ts";
import { SettingsLive } from "./config/settings.ts";
import { DialogsLive } from "./dialogs.ts";
import { hostLayer, type Surface } from "./host.ts";
import { JournalLive } from "./journal.ts";
import { labelerLayer } from "./labeler.ts";
import { LedgerLive } from "./ledger.ts";
import { NotifierLive } from "./notifier.ts";
import { Pi } from "./pi.ts";
import { PlannerLive } from "./planner.ts";
import { makeInProcessRunner } from "./runner/in-process.ts";
import { makeProcessRunner } from "./runner/process.ts";
import { SupervisorLive } from "./supervisor.ts";
import { transcriptFolder } from "./transcript-folder.ts";
import { transcriptsLayer } from "./transcripts.ts";
import { worktreesLayer } from "./worktrees/worktrees.ts";

export type App = Supervisor | Ledger | Notifier | Dialogs | Planner | Labeler | Transcripts | Settings | Agents | Host;

/** The services that hold state and know nothing of Pi. Tests give it fakes for what it needs. */
export const CoreLive: Layer.Layer<
  Supervisor | Ledger | Notifier | Dialogs,
  never,
  Host | Runner | Transcripts | Worktrees
> = NotifierLive.pipe(
  Layer.provideMerge(SupervisorLive),
  Layer.provideMerge(DialogsLive),
  Layer.provideMerge(LedgerLive),
  Layer.provide(JournalLive),
);

const RunnerLive = Layer.effect(
  Runner,
  Effect.gen(function* () {
    const runners = { process: yield* makeProcessRunner, "in-process": yield* makeInProcessRunner };
    return Runner.of({ open: (plan, observer) => runners[plan.facts.runner].open(plan, observer) });
  }),
);

export const appLayer = (pi: Pi["Service"], surface: Surface): Layer.Layer<App> =>
  Layer.mergeAll(CoreLive, PlannerLive, labelerLayer(pi.ctx.cwd)).pipe(
    Layer.provide([RunnerLive, worktreesLayer(join(getAgentDir(), "subagent-worktrees"))]),
    Layer.provideMerge(transcriptsLayer(() => transcriptFolder(pi.ctx.sessionManager))),
    Layer.provideMerge(AgentsLive),
    Layer.provideMerge(SettingsLive),
    Layer.provideMerge(hostLayer(surface)),
    Layer.provide([
      Layer.succeed(Pi, pi),
      Layer.provide(NodeChildProcessSpawner.layer, [NodeFileSystem.layer, NodePath.layer]),
    ]),
    // Effect logs to stdout, which is Pi's screen or its RPC channel. Nothing collects spans.
    Layer.provideMerge([Logger.layer([]), Layer.succeed(References.TracerEnabled, false)]),
  );
