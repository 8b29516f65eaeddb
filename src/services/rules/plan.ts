// Decides everything about a child from a snapshot of its parent. Nothing here reads a file or calls Pi.
import { type Api, clampThinkingLevel, type Model } from "@earendil-works/pi-ai";
import * as Equal from "effect/Equal";
import * as Result from "effect/Result";
import type { Agent } from "../schemas/agent.ts";
import { type Refusal, refuse } from "../schemas/errors.ts";
import type { ChildConfig, Plan, Prefix } from "../schemas/plan.ts";
import type { ContextMode, Thinking } from "../schemas/record.ts";
import type { SpawnRequest } from "../schemas/request.ts";
import type { Configuration } from "../schemas/settings.ts";
import type { Message } from "../schemas/transcript.ts";
import type { OpenWork } from "../schemas/work.ts";
import {
  CHILD_ROLE,
  contextFileText,
  folderRole,
  forkedTask,
  SAFE_BASH_ROLE,
  toolsRole,
  worktreeRole,
} from "../wording/child.ts";
import { addsToolsInPlace, declaredTools, withCallsClosed, withoutPrefix } from "./conversation.ts";
import { chooseModel } from "./model-choice.ts";
import { fullName } from "./models.ts";
import { SUBMIT_TOOL } from "./outcome.ts";
import {
  CODEMODE,
  isGateway,
  type ParentTools,
  PI_TOOLS,
  SEARCH_TOOLS,
  SUBAGENT_TOOLS,
  WRITE_TOOLS,
} from "./parent-tools.ts";
import { listSome, quote } from "./text.ts";
import { BUILT_IN_PROFILES, type Grant, type Granted, grantTools } from "./tools.ts";

/** The part of a model's context window that must be free for a child to do anything. */
const ROOM_TO_WORK = 16_384;

/** A conversation that a child can start from. */
export interface Inheritance {
  /** As its model was last sent them. */
  readonly messages: ReadonlyArray<Message>;
  readonly tokens: number;
  /** The model whose provider has it cached, and the key that it is cached under. */
  readonly model: string | undefined;
  readonly cacheKey: string;
}

/** The run that a new one continues, with the tools that it had. */
export interface EarlierRun extends Grant {
  readonly id: string;
  readonly conversation: Inheritance;
  /** Whether its conversation already holds a task of its own. */
  readonly tookItsTask: boolean;
}

export interface Snapshot {
  readonly now: number;
  readonly label: string;
  readonly cwd: string;
  readonly configuration: Configuration;
  readonly maxConcurrent: number;
  readonly agent: Agent | undefined;
  /** The text of each skill that the agent names, or `undefined` if there is no such skill. */
  readonly skills: ReadonlyMap<string, string | undefined>;
  readonly tools: ParentTools;
  /** The extensions that are named for children: those that it must load, and those that the parent has loaded. */
  readonly extensions: { readonly own: ReadonlyArray<string>; readonly shared: ReadonlyArray<string> };
  readonly models: {
    readonly parent: Model<Api> | undefined;
    readonly parentThinking: Thinking | undefined;
    readonly scope: ReadonlyArray<Model<Api>>;
    readonly askedByUser: boolean;
    available(): ReadonlyArray<Model<Api>>;
    all(): ReadonlyArray<Model<Api>>;
  };
  readonly prompts: Pick<ChildConfig, "customPrompt" | "appendedPrompt">;
  /** Set when the parent is itself a child. */
  readonly ownConfig: ChildConfig | undefined;
  parentConversation(): Inheritance;
  /** For a `cwd` that is not the parent's: the context files that apply there, and that the parent does not have. */
  otherFolder(): ReadonlyArray<{ readonly path: string; readonly content: string }> | undefined;
  readonly earlier: EarlierRun | undefined;
}

/** A plan but for its worktree, which is only made for a request that has passed every check. */
export type Decision = (work: OpenWork | null) => Plan;

/** Going on without a restriction that could not be read would give the child more than the user meant. */
function unreadRestriction(request: SpawnRequest, { configuration, agent }: Snapshot): string | undefined {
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

function chooseContext(request: SpawnRequest, { agent, configuration }: Snapshot): Result.Result<ContextMode, Refusal> {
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

/** How far a child could keep the prompt and tool list of what it inherits, whatever its tools. */
function keepablePrefix(
  { outputSchema }: SpawnRequest,
  { earlier, ownConfig, extensions }: Snapshot,
  inherited: Inheritance | undefined,
  model: Model<Api>,
): Prefix {
  if (inherited?.model !== fullName(model) || inherited.messages[0]?.role !== "system") return "own";
  // An extension that only the fork loads may bring tools, or rewrite the prompt or the conversation.
  if (!earlier && extensions.own.length > 0) return "own";
  const hasSubmitTool = declaredTools(inherited.messages).some(({ name }) => name === SUBMIT_TOOL);
  const hasOtherSchema = hasSubmitTool && !earlier && !Equal.equals(outputSchema, ownConfig?.options.outputSchema);
  if (outputSchema && hasOtherSchema) return "own";
  if (addsToolsInPlace(model)) return "extended";
  return outputSchema && !hasSubmitTool ? "own" : "inherited";
}

/** With an inherited tool list, a child reaches the tools that are not in it the way that its parent does. */
function chooseTools(
  request: SpawnRequest,
  snapshot: Snapshot,
  declared: ReadonlyArray<string> | undefined,
  maySpawn: boolean,
): Result.Result<Granted, Refusal> {
  const { agent, tools: parent, ownConfig, earlier, extensions, configuration } = snapshot;
  const gateways = declared?.filter(isGateway) ?? [];
  // Codemode can hide even Pi's own tools.
  const isBehindGateway = (tool: string): boolean =>
    PI_TOOLS.includes(tool) ? gateways.includes(CODEMODE) && parent.get(tool)?.usable === true : gateways.length > 0;
  const own = [...parent.values()].filter(({ usable }) => usable).map(({ name }) => name);
  const granted = grantTools({
    ...{ profile: request.tools || undefined, agent, settings: configuration.values, parent, maySpawn },
    bounds: [...(ownConfig ? [{ tools: own, shell: ownConfig.shell }] : []), ...(earlier ? [earlier] : [])],
    namedExtensions: extensions.shared,
    loadsExtensions: extensions.own.length > 0,
    canDeclare: (tool) => !declared || declared.includes(tool) || isBehindGateway(tool),
  });
  return Result.map(granted, (grant) =>
    declared && grant.tools.some((tool) => !declared.includes(tool))
      ? { ...grant, tools: [...new Set([...grant.tools, ...gateways])] }
      : grant,
  );
}

/** Whether a child that keeps an inherited tool list can do all that it could with its own. */
function losesNothing(kept: Grant, whole: Grant): boolean {
  const searchesByShell = kept.tools.includes("bash") && !kept.shell?.prefixes.length;
  return whole.tools.every((tool) => kept.tools.includes(tool) || (searchesByShell && SEARCH_TOOLS.includes(tool)));
}

function agentNotes({ agent, skills }: Snapshot): string[] {
  const missing = [...skills].filter(([, text]) => text === undefined).map(([name]) => quote(name));
  return [
    ...(missing.length > 0 ? [`The agent's skills ${listSome(missing, 20)} do not exist here.`] : []),
    ...(agent?.ignoredKeys.length
      ? [`Keys of the agent's file that do nothing here: ${agent.ignoredKeys.join(", ")}.`]
      : []),
  ];
}

export const decidePlan = (request: SpawnRequest, snapshot: Snapshot): Result.Result<Decision, Refusal> =>
  Result.gen(function* () {
    const { agent, configuration, ownConfig, earlier, extensions, models } = snapshot;
    const { values } = configuration;
    const { prompt, ...options } = request;
    const problem = unreadRestriction(request, snapshot);
    if (problem)
      return yield* Result.fail(
        refuse(`No subagent starts until this is fixed, because it may be a restriction. ${problem}`),
      );
    if (agent && (agent.refusal || !agent.enabled))
      return yield* Result.fail(
        refuse(agent.refusal ?? `The agent ${agent.name} is switched off by "enabled": false.`),
      );

    const context = yield* chooseContext(request, snapshot);
    const { defaultModel } = values;
    const choice = yield* chooseModel({
      ...models,
      agent,
      defaultModel,
      asked: request.model,
      askedThinking: request.thinking,
    });
    const { model } = choice;

    const inherited = earlier ? earlier.conversation : context === "fork" ? snapshot.parentConversation() : undefined;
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
    let prefix = keepablePrefix(request, snapshot, inherited, model);
    let grant = yield* chooseTools(request, snapshot, undefined, levels > 0);
    if (prefix === "inherited") {
      const declared = declaredTools(conversation).map(({ name }) => name);
      const kept = yield* chooseTools(request, snapshot, declared, levels > 0);
      if (losesNothing(kept, grant)) grant = kept;
      else prefix = "own";
    }
    const activeTools = [
      ...grant.tools,
      ...(grant.spawns ? SUBAGENT_TOOLS : []),
      ...(request.outputSchema ? [SUBMIT_TOOL] : []),
    ];
    const isBorrowed = (tool: string): boolean =>
      ownConfig?.borrowed.includes(tool) ?? (snapshot.tools.get(tool)?.source !== undefined && tool !== CODEMODE);
    const budgets = [values.maxCostUsd, ownConfig?.maxCostUsd].filter((usd) => typeof usd === "number");
    const isNewFork = context === "fork" && !earlier?.tookItsTask;

    return (work): Plan => {
      const role = [
        work && worktreeRole(work.cwd, work.root),
        grant.shell?.readOnly && grant.shell.prefixes.length === 0 && SAFE_BASH_ROLE,
        agent?.instructions,
        ...snapshot.skills.values(),
      ].filter((text) => typeof text === "string" && text !== "") as string[];
      const otherFolder = isNewFork ? snapshot.otherFolder() : undefined;
      const place = otherFolder && !work ? [folderRole(snapshot.cwd)] : [];
      const missingFromPrompt = [toolsRole(activeTools), ...(otherFolder ?? []).map(contextFileText), ...role];
      const closed = ownConfig?.writeBoundary?.closed ?? [];
      return {
        facts: {
          ...{ label: snapshot.label, agent: agent?.name ?? null, context, cwd: snapshot.cwd, activeTools },
          model: fullName(model),
          thinking: clampThinkingLevel(model, choice.thinking),
          tools: grant.profile,
          runner: values.runner !== "auto" ? values.runner : extensions.own.length > 0 ? "process" : "in-process",
          wake: values.wake === "always" || (values.wake === "requested" && request.wake === true),
          continues: earlier?.id ?? null,
        },
        config: {
          ...{ version: 2, createdAt: snapshot.now, options, prompt, prefix, ...snapshot.prompts },
          followUp: earlier?.tookItsTask ?? false,
          tools: activeTools,
          instructions: [CHILD_ROLE, ...role].join("\n\n"),
          cacheKey: prefix === "own" ? null : (inherited?.cacheKey ?? null),
          borrowed: grant.tools.filter(isBorrowed),
          shell: grant.shell,
          maxTurns: (request.maxTurns ?? agent?.maxTurns ?? values.maxTurns) || null,
          levels: grant.spawns ? levels : 0,
          trusted: configuration.trusted,
          ...(work && { worktreeOf: work.root }),
          // The other worktrees are closed too: they are beside this one, and a fork's history may name them.
          writeBoundary: work
            ? { closed: [...closed, work.root, `${work.path}/..`], worktree: work.path }
            : (ownConfig?.writeBoundary ?? null),
          extensions: extensions.own,
          maxCostUsd: budgets.length > 0 ? Math.min(...budgets) : null,
        },
        task: isNewFork ? forkedTask(prompt, prefix === "own" ? [] : [...place, ...missingFromPrompt]) : prompt,
        history: prefix === "own" ? withoutPrefix(conversation) : conversation,
        work,
        worktreeSetup: values.worktreeSetup,
        canWrite:
          work !== null ||
          grant.tools.some((tool) => WRITE_TOOLS.includes(tool) && !(tool === "bash" && grant.shell?.readOnly)),
        contextWindow: model.contextWindow,
        onParentModel: models.parent !== undefined && fullName(models.parent) === fullName(model),
        excludeExtensions: values.excludeExtensions,
        maxConcurrent: snapshot.maxConcurrent,
        startupTimeoutMs: values.startupTimeoutMs,
        runTimeoutMs: request.timeoutMs || values.runTimeoutMs,
        notes: [...grant.notes, ...choice.notes, ...agentNotes(snapshot)],
      };
    };
  });
