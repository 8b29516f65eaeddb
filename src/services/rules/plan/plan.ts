// Decides everything about a child from what the Planner found out about its parent. Nothing here reads a file or calls Pi.
import { clampThinkingLevel } from "@earendil-works/pi-ai";
import * as Result from "effect/Result";
import { type Refusal, refuse } from "../../schemas/errors.ts";
import type { Plan } from "../../schemas/plan.ts";
import type { ContextMode } from "../../schemas/record.ts";
import type { SpawnRequest } from "../../schemas/request.ts";
import type { OpenWork } from "../../schemas/work.ts";
import { CHILD_ROLE, folderRole, forkedTask, SAFE_BASH_ROLE, toolsRole, worktreeRole } from "../../wording/child.ts";
import { withCallsClosed, withoutPrefix } from "../run/conversation.ts";
import { SUBMIT_TOOL } from "../run/outcome.ts";
import { listSome, quote } from "../text.ts";
import type { PlanInputs } from "./inputs.ts";
import { chooseModel } from "./model-choice.ts";
import { fullName } from "./models.ts";
import { CODEMODE, SUBAGENT_TOOLS, WRITE_TOOLS } from "./parent-tools.ts";
import { choosePrefixAndTools, thinkingNotes } from "./prefix.ts";
import { skillOfTask, withSkillText } from "./task.ts";
import { BUILT_IN_PROFILES } from "./tools.ts";

/** The part of a model's context window that must be free for a child to do anything. */
const ROOM_TO_WORK = 16_384;

/** A plan but for its worktree, which is only made for a request that has passed every check. */
type Decision = (work: OpenWork | null) => Plan;

/** Going on without a restriction that could not be read would give the child more than the user meant. */
function unreadRestriction(request: SpawnRequest, { configuration, agent }: PlanInputs): string | undefined {
  const { broken, values } = configuration;
  const profiles = [request.tools ?? (agent?.tools ? "" : values.defaultTools), ...(agent?.tools ?? [])];
  const needed = ["*", "extensions", "excludeExtensions", "maxCostUsd"];
  needed.push(...profiles.map((name) => `toolProfiles.${name.toLowerCase()}`));
  if (profiles.some((name) => name && !BUILT_IN_PROFILES.includes(name.toLowerCase()))) needed.push("toolProfiles");
  if (!request.tools && !agent?.tools) needed.push("defaultTools");
  if (!request.model && !agent?.model) needed.push("defaultModel");
  if (agent) needed.push("agents", `agents.${agent.name.toLowerCase()}`);
  return needed.map((key) => broken.get(key)).find(Boolean);
}

function chooseContext(
  request: SpawnRequest,
  { agent, configuration }: PlanInputs,
): Result.Result<ContextMode, Refusal> {
  const { defaultContext } = configuration.values;
  const allowed = agent?.allowedContexts;
  const usual = !allowed || allowed.includes(defaultContext) ? defaultContext : allowed[0];
  const context = request.context ?? agent?.context ?? usual ?? defaultContext;
  return !allowed || allowed.includes(context)
    ? Result.succeed(context)
    : Result.fail(
        refuse(`The agent ${agent.name} does not allow context "${context}". It allows: ${allowed.join(", ")}.`),
      );
}

/** In the parent's process, an instance could share its state with the parent's, or take `process.cwd()` for the worktree. */
function chooseRunner({ configuration, extensions, instances, inWorktree }: PlanInputs): {
  readonly runner: Plan["facts"]["runner"];
  readonly notes: ReadonlyArray<string>;
} {
  const wanted = configuration.values.runner;
  const apart = instances.find(({ instance }) => instance === "process" || inWorktree);
  if (apart && wanted === "in-process")
    return { runner: "process", notes: [`It runs in a process of its own, as its instance of ${apart.path} must.`] };
  if (wanted !== "auto") return { runner: wanted, notes: [] };
  return { runner: apart || extensions.own.length > 0 ? "process" : "in-process", notes: [] };
}

function agentNotes({ agent, skills }: PlanInputs, keepsParentPrompt: boolean): string[] {
  const missing = [...skills].filter(([, text]) => text === undefined).map(([name]) => quote(name));
  return [
    ...(missing.length > 0 ? [`The skills ${listSome(missing, 20)} do not exist here.`] : []),
    ...(keepsParentPrompt && agent?.omitted.length
      ? ["A fork keeps your cached prompt, so it has the context files and skills that its agent leaves out."]
      : []),
    ...(agent?.ignoredKeys.length
      ? [`Keys of the agent's file that do nothing here: ${listSome(agent.ignoredKeys, 20)}.`]
      : []),
  ];
}

export const decidePlan = (request: SpawnRequest, inputs: PlanInputs): Result.Result<Decision, Refusal> =>
  Result.gen(function* () {
    const { agent, configuration, ownConfig, earlier, extensions, models } = inputs;
    const { values } = configuration;
    const { prompt, ...options } = request;
    const problem = unreadRestriction(request, inputs);
    if (problem)
      return yield* Result.fail(
        refuse(`No subagent starts until this is fixed, because it may be a restriction. ${problem}`),
      );
    if (agent && (agent.refusal || !agent.enabled))
      return yield* Result.fail(
        refuse(agent.refusal ?? `The agent ${agent.name} is switched off by "enabled": false.`),
      );

    const context = yield* chooseContext(request, inputs);
    const { defaultModel } = values;
    const choice = yield* chooseModel({
      ...models,
      agent,
      defaultModel,
      asked: request.model,
      askedThinking: request.thinking,
    });
    const { model } = choice;

    const inherited = earlier ? earlier.conversation : context === "fork" ? inputs.parentConversation() : undefined;
    // A continued child that is merely full compacts its own conversation.
    const room = model.contextWindow - (earlier ? 0 : Math.min(ROOM_TO_WORK, model.contextWindow / 4));
    if (
      inherited &&
      model.contextWindow > 0 &&
      inherited.tokens > room &&
      !(earlier && inherited.model === fullName(model))
    ) {
      const size = `The conversation has about ${inherited.tokens} tokens, and ${fullName(model)} has room for ${Math.floor(room)}.`;
      const advice = earlier ? "" : ', use context "independent", or have the user /compact first';
      return yield* Result.fail(refuse(`${size} Choose a larger model${advice}.`));
    }
    const conversation = withCallsClosed(inherited?.messages ?? []);

    const levels = Math.min(values.maxDepth, ownConfig?.levels ?? Number.POSITIVE_INFINITY) - 1;
    const { prefix, grant } = yield* choosePrefixAndTools(request, inputs, inherited, model, levels > 0);
    const activeTools = [
      ...grant.tools,
      ...(grant.spawns ? SUBAGENT_TOOLS : []),
      ...(request.outputSchema ? [SUBMIT_TOOL] : []),
    ];
    const isBorrowed = (tool: string): boolean => {
      const { source, kind } = inputs.tools.get(tool) ?? {};
      return ownConfig?.borrowed.includes(tool) ?? (source !== undefined && kind === "borrowed" && tool !== CODEMODE);
    };
    const { runner, notes: runnerNotes } = chooseRunner(inputs);
    const budgets = [values.maxCostUsd, ownConfig?.maxCostUsd].filter((usd) => typeof usd === "number");
    const thinking = clampThinkingLevel(model, choice.thinking);
    const isNewFork = context === "fork" && !earlier?.tookItsTask;
    const taskSkill = inputs.skills.get(skillOfTask(prompt) ?? "");
    const task = taskSkill ? withSkillText(prompt, taskSkill) : prompt;

    return (work): Plan => {
      const role = [
        work && worktreeRole(work.root),
        grant.shell?.readOnly && grant.shell.prefixes.length === 0 && SAFE_BASH_ROLE,
        agent?.instructions,
        ...(agent?.skills ?? []).map((name) => inputs.skills.get(name)),
      ].filter((text) => typeof text === "string" && text !== "") as string[];
      const otherFolder = isNewFork ? inputs.otherFolder() : undefined;
      const isElsewhere = prefix === "own" ? work : isNewFork && (work || otherFolder);
      const place = isElsewhere ? [folderRole(work?.cwd ?? inputs.cwd)] : [];
      const missingFromPrompt = [toolsRole(activeTools), ...(otherFolder ?? []), ...role];
      const placedTask = [...place, task].join("\n\n");
      const closed = ownConfig?.writeBoundary?.closed ?? [];
      return {
        facts: {
          label: inputs.label,
          agent: agent?.name ?? null,
          context,
          cwd: inputs.cwd,
          activeTools,
          model: fullName(model),
          thinking,
          tools: grant.profile,
          runner,
          wake: values.wake === "always" || (values.wake === "requested" && request.wake === true),
          continues: earlier?.id ?? null,
          on: inputs.on,
        },
        config: {
          version: 2,
          createdAt: inputs.now,
          options,
          prompt,
          prefix,
          ...inputs.prompts,
          followUp: earlier?.tookItsTask ?? false,
          fromUser: inputs.from === "user",
          tools: activeTools,
          instructions: [CHILD_ROLE, ...role].join("\n\n"),
          // Forks that cannot use their parent's cache still share one with each other.
          cacheKey: prefix !== "own" || isNewFork ? (inherited?.cacheKey ?? null) : null,
          borrowed: grant.tools.filter(isBorrowed),
          shell: grant.shell,
          maxTurns: (request.maxTurns ?? agent?.maxTurns ?? values.maxTurns) || null,
          levels: grant.spawns ? levels : 0,
          trusted: configuration.trusted,
          resources: inputs.resources,
          instances: inputs.instances.map(({ resolvedPath }) => resolvedPath),
          disallowed: [...(ownConfig?.disallowed ?? []), ...(agent?.disallowedTools ?? [])],
          ...(work && { worktreeOf: work.root }),
          // The other worktrees are closed too: they are beside this one, and a fork's history may name them.
          writeBoundary: work
            ? { closed: [...closed, work.root, `${work.path}/..`], worktree: work.path }
            : (ownConfig?.writeBoundary ?? null),
          extensions: extensions.own,
          maxCostUsd: budgets.length > 0 ? Math.min(...budgets) : null,
        },
        task: isNewFork ? forkedTask(placedTask, prefix === "own" ? [] : missingFromPrompt) : placedTask,
        history: prefix === "own" ? withoutPrefix(conversation) : conversation,
        earlierTranscript: earlier?.transcript,
        work,
        joins: inputs.joins,
        worktreeSetup: values.worktreeSetup,
        canWrite:
          (work !== null && !inputs.joins) ||
          grant.tools.some((tool) => WRITE_TOOLS.includes(tool) && !(tool === "bash" && grant.shell?.readOnly)),
        contextWindow: model.contextWindow,
        onParentModel: models.parent !== undefined && fullName(models.parent) === fullName(model),
        excludeExtensions: values.excludeExtensions,
        maxConcurrent: inputs.maxConcurrent,
        startupTimeoutMs: values.startupTimeoutMs,
        runTimeoutMs: request.timeoutMs || values.runTimeoutMs,
        withheldTools: grant.withheld,
        notes: [
          ...grant.notes,
          ...choice.notes,
          ...(isNewFork && prefix !== "own" ? thinkingNotes(model, thinking, models.parentThinking) : []),
          ...runnerNotes,
          ...agentNotes(inputs, isNewFork && prefix !== "own"),
        ],
      };
    };
  });
