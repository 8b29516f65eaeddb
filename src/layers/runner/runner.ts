import type { AgentSession } from "@earendil-works/pi-coding-agent";
import * as Cache from "effect/Cache";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import { fullName, splitName } from "../../services/rules/plan/models.ts";
import { Runner } from "../../services/runner.ts";
import { attempt, ChildError, childError } from "../../services/schemas/errors.ts";
import { ChildCode } from "../../services/support/child-code.ts";
import { Lending } from "../../services/support/lending.ts";
import { Lineage } from "../../services/support/lineage.ts";
import { PiSession } from "../../services/support/pi-session.ts";
import { trackProcessesWith } from "../system/processes/tracker.ts";
import { passOnEntries } from "../system/stored-entries.ts";
import { bindingSettings } from "./binding-settings.ts";
import { drive, type Launch } from "./driver.ts";
import { openInProcess } from "./in-process/in-process.ts";
import { loadProject } from "./in-process/resources.ts";
import { openProcess } from "./process/process.ts";
import { requireReach } from "./reach.ts";

const MOST_PROJECTS = 32;

/** A child's model may be one that only the parent's command line named, and that its registry does not list. */
function findModel(parent: AgentSession, name: string): Launch["model"] | undefined {
  const { provider, id } = splitName(name);
  return parent.model && fullName(parent.model) === name ? parent.model : parent.modelRuntime.getModel(provider, id);
}

export const RunnerLive = Layer.effect(
  Runner,
  Effect.gen(function* () {
    const pi = yield* PiSession;
    const lending = yield* Lending;
    const { asChild } = yield* Lineage;
    const childCode = yield* ChildCode;
    const projects = yield* Cache.makeWith(
      ([cwd, trusted]: readonly [string, boolean]) => attempt(() => loadProject(cwd, trusted)),
      { capacity: MOST_PROJECTS, timeToLive: (exit) => (Exit.isSuccess(exit) ? "1 minute" : 0) },
    );

    return Runner.of({
      open: Effect.fn("Runner.open")(
        function* (plan, transcript, observer, redirect) {
          const { facts, config } = plan;
          // A child in its parent's worktree must run that worktree's code too.
          const inherited = asChild?.config.writeBoundary ? asChild.processes?.env() : undefined;
          const variables = { ...inherited, ...redirect?.({ ...process.env, ...inherited }) };
          // Acquired first, so that it ends what is left after the child's own orderly end.
          const processes = yield* trackProcessesWith(variables);
          const link = yield* lending.lend({
            excluded: plan.excludeExtensions,
            maxCostUsd: config.maxCostUsd,
            observer,
            worktree: plan.work,
            env: processes.env,
          });
          const parent = yield* Effect.mapError(pi.agentSession, childError);
          const model = findModel(parent, facts.model);
          if (!model) return yield* new ChildError({ message: `The model ${facts.model} is no longer available.` });

          if (plan.work) yield* requireReach(link, parent, plan.work, config.borrowed);
          if (transcript && config.instances?.length)
            yield* Effect.try({
              try: () => passOnEntries(parent, transcript, plan.earlierTranscript),
              catch: childError,
            });
          const launch: Launch = { plan, transcript, observer, parent, link, model, processes };
          if (facts.runner === "process") return drive(yield* openProcess(launch), plan, observer);
          const project = facts.cwd === pi.cwd ? parent : yield* Cache.get(projects, [facts.cwd, config.trusted]);
          if (project !== parent) project.settingsManager.applyOverrides(bindingSettings(parent.settingsManager));
          return drive(yield* openInProcess(launch, project), plan, observer);
        },
        Effect.provideService(ChildCode, childCode),
      ),
    });
  }),
);
