import type { AgentSession } from "@earendil-works/pi-coding-agent";
import * as Cache from "effect/Cache";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import { RateLimits } from "../../services/rate-limits.ts";
import { fullName, splitName } from "../../services/rules/models.ts";
import { Runner } from "../../services/runner.ts";
import { ChildError, childError } from "../../services/schemas/errors.ts";
import { requireLending } from "../lending/extensions.ts";
import { lend } from "../lending/lender.ts";
import { requireReach } from "../lending/replaced-tools.ts";
import { Pi } from "../pi.ts";
import { trackProcesses } from "../processes/tracker.ts";
import { bindingSettings } from "./child-setting.ts";
import { drive, type Launch } from "./driver.ts";
import { openInProcess } from "./in-process.ts";
import { openProcess } from "./process.ts";
import { loadProject } from "./resources.ts";

const MOST_PROJECTS = 32;

/** A child's model may be one that only the parent's command line named, and that its registry does not list. */
function findModel(parent: AgentSession, name: string): Launch["model"] | undefined {
  const { provider, id } = splitName(name);
  return parent.model && fullName(parent.model) === name ? parent.model : parent.modelRuntime.getModel(provider, id);
}

export const RunnerLive = Layer.effect(
  Runner,
  Effect.gen(function* () {
    const pi = yield* Pi;
    const rateLimits = yield* RateLimits;
    const projects = yield* Cache.makeWith(
      ([cwd, trusted]: readonly [string, boolean]) =>
        Effect.tryPromise({ try: () => loadProject(cwd, trusted), catch: childError }),
      { capacity: MOST_PROJECTS, timeToLive: (exit) => (Exit.isSuccess(exit) ? "1 minute" : 0) },
    );

    return Runner.of({
      open: Effect.fn("Runner.open")(
        function* (plan, transcript, observer) {
          const { facts, config } = plan;
          yield* Effect.tryPromise({ try: () => pi.lease.acquire(), catch: childError });
          const { session: parent, excluded } = yield* Effect.mapError(
            requireLending(pi.agentSession, plan.excludeExtensions),
            childError,
          );
          const model = findModel(parent, facts.model);
          if (!model) return yield* new ChildError({ message: `The model ${facts.model} is no longer available.` });

          // Acquired first, so that it ends what is left after the child's own orderly end.
          const processes = yield* trackProcesses;
          const link = pi.asChild?.link ?? (yield* lend({ session: parent, excluded, observer, env: processes.env }));
          if (plan.work) yield* requireReach(link, parent, plan.work, config.borrowed);
          const launch: Launch = { plan, transcript, observer, parent, link, model, processes };
          if (facts.runner === "process") return drive(yield* openProcess(launch), plan, observer);
          const project = facts.cwd === pi.cwd ? parent : yield* Cache.get(projects, [facts.cwd, config.trusted]);
          if (project !== parent) project.settingsManager.applyOverrides(bindingSettings(parent.settingsManager));
          return drive(yield* openInProcess(launch, project), plan, observer);
        },
        Effect.provideService(Pi, pi),
        Effect.provideService(RateLimits, rateLimits),
      ),
    });
  }),
);
