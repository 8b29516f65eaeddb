import { statSync } from "node:fs";
import { dirname } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Agents } from "../services/agents.ts";
import { Planner } from "../services/planner.ts";
import { inherit } from "../services/rules/history.ts";
import { fullName } from "../services/rules/models.ts";
import { SUBMIT_TOOL } from "../services/rules/outcome.ts";
import { nearest, quote } from "../services/rules/text.ts";
import {
  BUILT_IN_PROFILES,
  type Grant,
  grantTools,
  type ParentTools,
  READ_TOOLS,
  SUBAGENT_TOOLS,
} from "../services/rules/tools.ts";
import type { Agent } from "../services/schemas/agent.ts";
import { type Refusal, refuse } from "../services/schemas/errors.ts";
import type { Checkout, Fence, Plan } from "../services/schemas/plan.ts";
import type { Finished } from "../services/schemas/record.ts";
import { LIMITS, type SpawnRequest } from "../services/schemas/request.ts";
import type { Configuration } from "../services/schemas/settings.ts";
import { Settings } from "../services/settings.ts";
import { type StoredTranscript, Transcripts } from "../services/transcripts.ts";
import { CHILD_ROLE, forkedTask, worktreeRole } from "../services/wording/child.ts";
import { Worktrees } from "../services/worktrees.ts";
import { resolveExtensions } from "./config/extensions.ts";
import { resolvePath } from "./files.ts";
import { chooseModel, chooseRunner } from "./model-choice.ts";
import { checkOutputSchema } from "./output-schema.ts";
import { Pi } from "./pi.ts";

/** The run that a new one continues. */
interface Earlier extends StoredTranscript {
  readonly record: Finished;
}

export const checkTask = (text: string): Effect.Effect<void, Refusal> => {
  if (Buffer.byteLength(text) > LIMITS.fileBytes)
    return Effect.fail(refuse("The text is over the limit of 1 MB. Put it in a file and name the file."));
  return text.trim() ? Effect.void : Effect.fail(refuse("The text is empty. Say what the subagent should do."));
};

/** Going on without a restriction that could not be read would give the child more than the user meant. */
function checkRestrictions(
  { broken, values }: Configuration,
  request: SpawnRequest,
  agent: Agent | undefined,
): Effect.Effect<void, Refusal> {
  const profiles = [request.tools ?? (agent?.tools ? "" : values.defaultTools), ...(agent?.tools ?? [])];
  const needed = ["*", "extensions", "maxCostUsd", ...profiles.map((name) => `toolProfiles.${name.toLowerCase()}`)];
  if (profiles.some((name) => name && !BUILT_IN_PROFILES.includes(name.toLowerCase()))) needed.push("toolProfiles");
  if (!request.tools && !agent?.tools) needed.push("defaultTools");
  if (!request.model && !agent?.model) needed.push("defaultModel");
  const problem = needed.map((key) => broken.get(key)).find(Boolean);
  return problem
    ? Effect.fail(refuse(`No subagent starts until this is fixed, because it may be a restriction. ${problem}`))
    : Effect.void;
}

/** The other worktrees are closed too: a continued child's history names the one that its earlier run had. */
const fenceFor = (checkout: Checkout | null, inherited: Fence | null): Fence | null =>
  checkout
    ? { closed: [...(inherited?.closed ?? []), checkout.root, dirname(checkout.path)], worktree: checkout.path }
    : inherited;

export const PlannerLive = Layer.effect(
  Planner,
  Effect.gen(function* () {
    const { api, ctx, models, brief: ownBrief } = yield* Pi;
    const settings = yield* Settings;
    const agents = yield* Agents;
    const transcripts = yield* Transcripts;
    const worktrees = yield* Worktrees;

    const findFolder = (given: string | undefined): Effect.Effect<string, Refusal> => {
      const cwd = resolvePath(ctx.cwd, given ?? ".");
      return Effect.try(() => statSync(cwd).isDirectory()).pipe(
        Effect.filterOrFail(Boolean),
        Effect.mapBoth({ onSuccess: () => cwd, onFailure: () => refuse(`cwd ${quote(cwd)} is not a folder.`) }),
      );
    };

    const findAgent = Effect.fnUntraced(function* (name: string, configuration: Configuration) {
      const roster = yield* agents.roster(configuration);
      const agent = roster.agents.get(name.toLowerCase());
      if (agent) return agent;
      const skipped = roster.skipped.find((file) => file.name === name.toLowerCase());
      if (skipped) return yield* refuse(`The agent file ${skipped.file} was skipped: ${skipped.reason}`);
      const names = [...roster.agents.values()].filter(({ hidden }) => !hidden).map((known) => known.name);
      return yield* refuse(
        `Unknown agent ${quote(name)}. Nearest: ${nearest(name, names, 10).join(", ")}. Or leave agent out.`,
      );
    });

    const parentTools = (): ParentTools => {
      const active = api.getActiveTools();
      const all = api.getAllTools();
      const usable = all.filter(
        ({ name, exposure }) => active.includes(name) || exposure === "codemode" || exposure === "deferred",
      );
      return {
        known: all.map(({ name }) => name),
        usable: usable.map(({ name }) => name),
        readOnly: usable.filter(({ annotations }) => annotations?.readOnlyHint).map(({ name }) => name),
      };
    };

    const build = Effect.fn("Planner.plan")(function* (
      request: SpawnRequest,
      label: string,
      earlier?: Earlier,
    ): Effect.fn.Return<Plan, Refusal> {
      const { prompt, ...options } = request;
      yield* checkTask(prompt);
      if (request.outputSchema) yield* checkOutputSchema(request.outputSchema);
      const cwd = yield* findFolder(request.cwd);
      const configuration = yield* settings.load(cwd);
      const { values } = configuration;
      const agent = request.agent ? yield* findAgent(request.agent, configuration) : undefined;
      yield* checkRestrictions(configuration, request, agent);

      const allowed = agent?.allowedContexts;
      const usual = !allowed || allowed.includes(values.defaultContext) ? values.defaultContext : allowed[0];
      const context = request.context ?? agent?.context ?? usual ?? values.defaultContext;
      if (allowed && !allowed.includes(context)) {
        return yield* refuse(
          `The agent ${agent.name} does not allow context "${context}". It allows: ${allowed.join(", ")}.`,
        );
      }
      const history = inherit(
        earlier?.context() ?? (context === "fork" ? ctx.sessionManager.buildSessionProjection().messages : []),
      );

      const extensions = yield* resolveExtensions(
        [...(ownBrief?.extensions ?? []), ...values.extensions, ...(agent?.extensions ?? [])],
        cwd,
        configuration.trusted,
      );
      const budgets = [values.maxCostUsd, ownBrief?.maxCostUsd].filter((usd) => typeof usd === "number");
      const levels = Math.min(values.maxDepth, ownBrief?.levels ?? Number.POSITIVE_INFINITY) - 1;
      const parent = parentTools();
      const bounds: Grant[] = [];
      if (ownBrief) bounds.push({ tools: parent.usable, shell: ownBrief.shell });
      if (earlier) bounds.push({ tools: earlier.record.activeTools, shell: earlier.brief.shell });
      const grant = yield* Effect.fromResult(
        grantTools({
          profile: request.tools || undefined,
          agent,
          settings: values,
          parent,
          bounds,
          loadsExtensions: extensions.length > 0,
          maySpawn: levels > 0,
        }),
      );

      const {
        model,
        thinking,
        notes: modelNotes,
      } = yield* chooseModel({ ...models(), thinkingLevel: ctx.thinkingLevel }, request, agent, values.defaultModel);
      const runner = yield* chooseRunner(models(), model, values.runner, {
        loadsExtensions: extensions.length > 0,
        onlyReads: grant.tools.every((tool) => READ_TOOLS.includes(tool)),
      });

      const revision = earlier?.record.branch ?? earlier?.brief.checkout?.base ?? "HEAD";
      // An earlier run's branch may since have been merged and deleted.
      const located = worktrees
        .locate(cwd, revision)
        .pipe(Effect.catch((refusal) => (earlier ? worktrees.locate(cwd, "HEAD") : refusal)));
      const { checkout = null, dirty = false } = request.worktree ? yield* located : {};

      return {
        facts: {
          label,
          agent: agent?.name ?? null,
          context,
          cwd,
          model: fullName(model),
          thinking,
          tools: grant.profile,
          activeTools: [
            ...grant.tools,
            ...(grant.spawns ? SUBAGENT_TOOLS : []),
            ...(request.outputSchema ? [SUBMIT_TOOL] : []),
          ],
          runner,
          wake: values.wake === "always" || (values.wake === "requested" && request.wake === true),
          continues: earlier?.record.id ?? null,
          childSession: yield* transcripts.newPath,
        },
        brief: {
          version: 1,
          options,
          instructions: [CHILD_ROLE, checkout && worktreeRole(checkout.path, checkout.root), agent?.instructions]
            .filter(Boolean)
            .join("\n\n"),
          shell: grant.shell,
          maxTurns: request.maxTurns ?? agent?.maxTurns ?? null,
          levels: grant.spawns ? levels : 0,
          trusted: configuration.trusted,
          checkout,
          fence: fenceFor(checkout, ownBrief?.fence ?? null),
          extensions,
          maxCostUsd: budgets.length > 0 ? Math.min(...budgets) : null,
        },
        task: context === "fork" && !earlier ? forkedTask(prompt) : prompt,
        history,
        maxConcurrent: (cwd === ctx.cwd ? configuration : yield* settings.load()).values.maxConcurrent,
        startupTimeoutMs: values.startupTimeoutMs,
        runTimeoutMs: request.timeoutMs || values.runTimeoutMs,
        notes: [
          ...grant.notes,
          ...modelNotes,
          ...(dirty ? ["Uncommitted changes were left out of its worktree."] : []),
        ],
      };
    });

    return Planner.of({
      plan: (request, label) => build(request, label),
      // It is planned afresh from the first request, so today's trust, ceiling and settings hold for it too.
      planSequel: Effect.fn("Planner.planSequel")(function* (record, prompt) {
        const stored = yield* transcripts.read(record);
        if (record.worktree)
          return yield* refuse(
            `The work of ${record.id} is still in its worktree at ${record.worktree}. Spawn a subagent with that cwd.`,
          );
        const { cwd, model, thinking, context, label } = record;
        return yield* build({ ...stored.brief.options, prompt, cwd, model, thinking, context }, label, {
          ...stored,
          record,
        });
      }),
    });
  }),
);
