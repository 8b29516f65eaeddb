import type { Api, Model } from "@earendil-works/pi-ai";
import {
  type AgentSession,
  createAgentSession,
  createBashToolDefinition,
  defineTool,
  type ExtensionUIContext,
  type ExtensionUIDialogOptions,
  type ResourceLoader,
  SessionManager,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Queue from "effect/Queue";
import type { Answer, Dialog } from "../../services/dialogs.ts";
import { fullName, splitName } from "../../services/rules/models.ts";
import { Runner } from "../../services/runner.ts";
import { ChildError, messageOf } from "../../services/schemas/errors.ts";
import { workingFolder } from "../../services/schemas/plan.ts";
import { Pi } from "../pi.ts";
import { type ProcessTracker, trackProcesses } from "../processes/tracker.ts";
import { drive, excludedTools, type Link, type PiEvent, requireReady } from "./driver.ts";
import { bridgeModel } from "./model-bridge.ts";
import { childResources, loadProject, type Project } from "./resources.ts";

const CLOSE_GRACE = "2 seconds";

const childError = (error: unknown): ChildError => new ChildError({ message: messageOf(error) });
const attempt = <A>(call: () => Promise<A>): Effect.Effect<A, ChildError> =>
  Effect.tryPromise({ try: call, catch: childError });

/** Shares a load between children. One that failed is tried again. */
function shared<K, A>(loads: Map<K, Promise<A>>, key: K, load: () => Promise<A>): Promise<A> {
  const loading = loads.get(key) ?? load();
  loads.set(key, loading);
  loading.catch(() => loads.delete(key));
  return loading;
}

/** Pi's bash with the run's tag on its commands, unless one of the child's extensions brings its own. */
function taggedBash(
  { cwd, settingsManager }: Project,
  resources: ResourceLoader,
  tracker: ProcessTracker,
): ToolDefinition[] {
  if (resources.getExtensions().extensions.some(({ tools }) => tools.has("bash"))) return [];
  const commandPrefix = settingsManager.getShellCommandPrefix();
  const shellPath = settingsManager.getShellPath();
  const bash = createBashToolDefinition(cwd, {
    ...(commandPrefix ? { commandPrefix } : {}),
    ...tracker.bashOptions(shellPath),
  });
  return [defineTool(bash)];
}

function dialogsOf(
  silent: ExtensionUIContext,
  ask: (dialog: Dialog, signal?: AbortSignal) => Promise<Answer>,
): ExtensionUIContext {
  const answer = (dialog: Dialog, options?: ExtensionUIDialogOptions): Promise<Answer> =>
    ask({ ...dialog, timeout: options?.timeout }, options?.signal).catch(() => undefined);
  const text = (given: Answer): string | undefined => (typeof given === "string" ? given : undefined);
  const dialogs: Pick<ExtensionUIContext, Dialog["method"]> = {
    select: (title, choices, options) => answer({ method: "select", title, options: choices }, options).then(text),
    confirm: (title, message, options) =>
      answer({ method: "confirm", title, message }, options).then((given) => given === true),
    input: (title, placeholder, options) => answer({ method: "input", title, placeholder }, options).then(text),
    editor: (title, prefill) => answer({ method: "editor", title, prefill }).then(text),
  };
  return { ...silent, ...dialogs };
}

/** Pi makes a closed session's `ctx` throw. From a late timer in a child's extension, that would kill the parent. */
function dispose(session: AgentSession): void {
  session.setActiveToolsByName([]);
  session.extensionRunner.invalidate = () => {};
  session.dispose();
}

const close = (session: AgentSession): Effect.Effect<void> =>
  attempt(() =>
    Promise.all([session.abort(), session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" })]),
  ).pipe(
    Effect.timeoutOption(CLOSE_GRACE),
    Effect.interruptible,
    Effect.ignore,
    Effect.andThen(Effect.sync(() => dispose(session))),
  );

const linkTo = (session: AgentSession, events: Queue.Queue<PiEvent, ChildError>): Link => ({
  events,
  prompt: (text) =>
    Effect.callback((resume) => {
      session
        .prompt(text, {
          expandPromptTemplates: false,
          source: "rpc",
          preflightResult: (disposition) => resume(Effect.succeed(disposition)),
        })
        .catch((error) => {
          resume(Effect.fail(childError(error)));
          Queue.failCauseUnsafe(events, Cause.fail(childError(error)));
        });
    }),
  steer: (text) => attempt(() => session.steer(text, undefined, { source: "rpc" })),
  takeQueued: Effect.sync(() => session.clearQueue().steering),
});

export const makeInProcessRunner: Effect.Effect<Runner["Service"], never, Pi> = Effect.gen(function* () {
  const { api, models, childExtension } = yield* Pi;
  const { modelRegistry } = models();
  const projects = new Map<string, Promise<Project>>();
  const bridges = new Map<string, ReturnType<typeof bridgeModel>>();

  const sharedBridge = (model: Model<Api>): ReturnType<typeof bridgeModel> =>
    shared(bridges, JSON.stringify(model), () => bridgeModel(modelRegistry, model));
  // Made while the parent's first reply streams, so that neither start-up nor the first child waits for it.
  const stopWarming = api.on("after_provider_response", () => {
    stopWarming();
    const { model } = models();
    if (model) void sharedBridge(model);
  });

  return Runner.of({
    open: Effect.fn("InProcessRunner.open")(function* (plan, observer) {
      const { facts, brief } = plan;
      const cwd = workingFolder(plan);
      const { provider, id } = splitName(facts.model);
      const current = models().model;
      const parentModel = current && fullName(current) === facts.model ? current : modelRegistry.find(provider, id);
      if (!parentModel) return yield* new ChildError({ message: `The model ${facts.model} is no longer available.` });

      // An extension can register providers, so a child that loads any gets a runtime to itself.
      const { modelRuntime, model } = yield* attempt(() =>
        brief.extensions.length > 0 ? bridgeModel(modelRegistry, parentModel) : sharedBridge(parentModel),
      );
      const load = (): Promise<Project> => loadProject(cwd, brief.trusted);
      const project = yield* attempt(() =>
        brief.checkout ? load() : shared(projects, `${brief.trusted} ${cwd}`, load),
      );
      const resourceLoader = yield* attempt(() =>
        childResources(project, brief.extensions, childExtension(brief.levels, { model: parentModel, modelRegistry })),
      );

      const tracker = yield* trackProcesses;
      const create = attempt(() =>
        createAgentSession({
          cwd,
          model,
          modelRuntime,
          resourceLoader,
          thinkingLevel: facts.thinking,
          settingsManager: project.settingsManager,
          sessionManager: SessionManager.open(facts.childSession, undefined, cwd),
          tools: [...facts.activeTools],
          excludeTools: excludedTools(plan),
          customTools: facts.activeTools.includes("bash") ? taggedBash(project, resourceLoader, tracker) : [],
        }),
      );
      const { session } = yield* Effect.acquireRelease(create, (created) => close(created.session));

      const events = yield* Queue.unbounded<PiEvent, ChildError>();
      session.subscribe((event) => Queue.offerUnsafe(events, event));
      const run = yield* FiberSet.makeRuntimePromise();
      const uiContext = dialogsOf(session.extensionRunner.getUIContext(), (dialog, signal) =>
        run(observer.ask(dialog), { signal }),
      );
      yield* attempt(() => session.bindExtensions({ uiContext, mode: "rpc" }));
      yield* requireReady(session.extensionRunner.getRegisteredCommands());
      return drive(linkTo(session, events), plan, observer);
    }),
  });
});
