import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import * as Layer from "effect/Layer";
import * as References from "effect/References";
import type { Agents } from "../services/agents.ts";
import type { Dialogs } from "../services/dialogs.ts";
import type { Host } from "../services/host.ts";
import type { Labeler } from "../services/labeler.ts";
import type { Ledger } from "../services/ledger.ts";
import type { Notifier } from "../services/notifier.ts";
import type { ParentActivity } from "../services/parent-activity.ts";
import type { Planner } from "../services/planner.ts";
import type { Runner } from "../services/runner.ts";
import type { Settings } from "../services/settings.ts";
import type { Supervisor } from "../services/supervisor.ts";
import type { Transcripts } from "../services/transcripts.ts";
import type { Worktrees } from "../services/worktrees.ts";
import { AgentsLive } from "./config/agents.ts";
import { SettingsLive } from "./config/settings.ts";
import { DialogsLive } from "./dialogs.ts";
import { faultLogLayer, faultLogPath } from "./fault-log.ts";
import { HostLive } from "./host.ts";
import { JournalLive } from "./journal.ts";
import { labelerLayer } from "./labeler.ts";
import { LedgerLive } from "./ledger.ts";
import { NotifierLive } from "./notifier.ts";
import { ParentActivityLive } from "./parent-activity.ts";
import { Pi } from "./pi.ts";
import { PlannerLive } from "./planner.ts";
import { RateLimitsLive } from "./rate-limits.ts";
import { RunnerLive } from "./runner/runner.ts";
import { SupervisorLive } from "./supervisor.ts";
import { transcriptFolder } from "./transcript-folder.ts";
import { transcriptsLayer } from "./transcripts.ts";
import { worktreesLayer } from "./worktrees/worktrees.ts";

type Core = Supervisor | Ledger | Notifier | Dialogs | ParentActivity;
export type App = Core | Runner | Planner | Labeler | Transcripts | Worktrees | Settings | Agents | Host | Pi;

/** The services that hold state and know nothing of Pi. Tests give it fakes for what it needs. */
export const CoreLive: Layer.Layer<Core, never, Host | Runner | Transcripts | Worktrees | Settings> = NotifierLive.pipe(
  Layer.provideMerge(ParentActivityLive),
  Layer.provideMerge(SupervisorLive),
  Layer.provideMerge(DialogsLive),
  Layer.provideMerge(LedgerLive),
  Layer.provide(JournalLive),
);

export const appLayer = (pi: Pi["Service"]): Layer.Layer<App> =>
  Layer.mergeAll(CoreLive, PlannerLive, labelerLayer(pi.cwd)).pipe(
    Layer.provideMerge(Layer.provide(RunnerLive, RateLimitsLive)),
    Layer.provideMerge([
      worktreesLayer(join(getAgentDir(), "subagent-worktrees")),
      transcriptsLayer(() => transcriptFolder(pi.sessionManager)),
      AgentsLive,
    ]),
    Layer.provideMerge(SettingsLive),
    Layer.provideMerge(HostLive),
    // Nothing collects spans.
    Layer.provideMerge([
      Layer.succeed(Pi, pi),
      faultLogLayer(faultLogPath()),
      Layer.succeed(References.TracerEnabled, false),
    ]),
  );
