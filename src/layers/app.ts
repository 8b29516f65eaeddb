import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import * as Layer from "effect/Layer";
import * as References from "effect/References";
import type { Ledger } from "../services/ledger.ts";
import type { Notifier } from "../services/notifier.ts";
import type { Runner } from "../services/runner.ts";
import type { Supervisor } from "../services/supervisor.ts";
import type { App } from "../services/support/app.ts";
import { ChildCode } from "../services/support/child-code.ts";
import type { Dialogs } from "../services/support/dialogs.ts";
import type { Host } from "../services/support/host.ts";
import { Lineage } from "../services/support/lineage.ts";
import type { ParentActivity } from "../services/support/parent-activity.ts";
import { PiSession } from "../services/support/pi-session.ts";
import { Port } from "../services/support/port.ts";
import type { Settings } from "../services/support/settings.ts";
import type { Transcripts } from "../services/support/transcripts.ts";
import type { Worktrees } from "../services/support/worktrees.ts";
import { AgentsLive } from "./config/agents.ts";
import { SettingsLive } from "./config/settings.ts";
import { labelerLayer } from "./labeler/labeler.ts";
import { JournalLive } from "./ledger/journal.ts";
import { LedgerLive } from "./ledger/ledger.ts";
import { OtherSessionsLive } from "./ledger/other-sessions.ts";
import { transcriptFolder } from "./ledger/transcript-folder.ts";
import { transcriptsLayer } from "./ledger/transcripts.ts";
import { HoldsLive } from "./lending/holds.ts";
import { LeaseLive } from "./lending/lease.ts";
import { LendingLive } from "./lending/lending.ts";
import { DialogsLive } from "./notifier/dialogs.ts";
import { NotifierLive } from "./notifier/notifier.ts";
import { ParentActivityLive } from "./notifier/parent-activity.ts";
import { HostLive } from "./pi/host.ts";
import { PlannerLive } from "./planner/planner.ts";
import { RunnerLive } from "./runner/runner.ts";
import { SupervisorLive } from "./supervisor/supervisor.ts";
import { faultLogLayer, faultLogPath } from "./system/fault-log.ts";
import { worktreesLayer } from "./worktrees/worktrees.ts";

/** The services that hold state and know nothing of Pi. Tests give it fakes for what it needs. */
export const CoreLive: Layer.Layer<
  Supervisor | Ledger | Notifier | Dialogs | ParentActivity,
  never,
  Host | Runner | Transcripts | Worktrees | Settings
> = NotifierLive.pipe(
  Layer.provideMerge(ParentActivityLive),
  Layer.provideMerge(SupervisorLive),
  Layer.provideMerge(DialogsLive),
  Layer.provideMerge(LedgerLive),
  Layer.provide(JournalLive),
);

/** The services that the extension makes from what Pi gives it. */
interface FromPi {
  readonly port: Port["Service"];
  readonly session: PiSession["Service"];
  readonly lineage: Lineage["Service"];
  readonly childCode: ChildCode["Service"];
}

export const appLayer = ({ port, session, lineage, childCode }: FromPi): Layer.Layer<App> =>
  Layer.mergeAll(Layer.provideMerge(OtherSessionsLive, CoreLive), PlannerLive, labelerLayer(session.cwd)).pipe(
    Layer.provideMerge(RunnerLive),
    Layer.provideMerge([
      Layer.provide(LendingLive, HoldsLive),
      worktreesLayer(join(getAgentDir(), "subagent-worktrees")),
      transcriptsLayer(() => transcriptFolder(session.sessionManager)),
      AgentsLive,
    ]),
    Layer.provideMerge(SettingsLive),
    Layer.provideMerge(HostLive),
    Layer.provideMerge(LeaseLive),
    Layer.provideMerge([
      Layer.succeed(Port, port),
      Layer.succeed(PiSession, session),
      Layer.succeed(Lineage, lineage),
      Layer.succeed(ChildCode, childCode),
      faultLogLayer(faultLogPath()),
      // Nothing collects spans.
      Layer.succeed(References.TracerEnabled, false),
    ]),
  );
