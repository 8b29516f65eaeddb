import { type AgentSession, createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Queue from "effect/Queue";
import type * as Scope from "effect/Scope";
import { type ChildError, childError } from "../../services/schemas/errors.ts";
import { workingFolder } from "../../services/schemas/plan.ts";
import { questionUi } from "../lending/question-ui.ts";
import { requestsThrough } from "../lending/requests.ts";
import { Pi } from "../pi.ts";
import { disposeQuietly } from "../pi-internals/agent-session.ts";
import { runtimeView } from "../pi-internals/model-runtime.ts";
import { shellOf } from "./child-setting.ts";
import { excludedTools, extensionsToLoad, type Launch, type PiEvent, type SessionHandle } from "./driver.ts";
import { childResources, type Project } from "./resources.ts";

const CLOSE_GRACE = "2 seconds";

const attempt = <A>(call: () => Promise<A>): Effect.Effect<A, ChildError> =>
  Effect.tryPromise({ try: call, catch: childError });

const close = (session: AgentSession): Effect.Effect<void> =>
  attempt(() =>
    Promise.all([session.abort(), session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" })]),
  ).pipe(
    Effect.timeoutOption(CLOSE_GRACE),
    Effect.interruptible,
    Effect.ignore,
    Effect.andThen(Effect.sync(() => disposeQuietly(session))),
  );

const handleOf = (session: AgentSession, events: Queue.Queue<PiEvent, ChildError>): SessionHandle => ({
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

/** Starts a session of Pi's SDK inside this process. */
export const openInProcess = Effect.fn("openInProcess")(function* (
  launch: Launch,
  project: Project,
): Effect.fn.Return<SessionHandle, ChildError, Pi | Scope.Scope> {
  const { plan, transcript, observer, parent, link, model, processes } = launch;
  const { childExtension } = yield* Pi;
  const { config } = plan;
  const cwd = workingFolder(plan);
  const sessionManager = transcript ? SessionManager.open(transcript, undefined, cwd) : SessionManager.inMemory(cwd);
  const own = childExtension({ config, link, processes, cwd, sessionManager, shell: shellOf(project.settingsManager) });
  const resourceLoader = yield* attempt(() => childResources(cwd, project, extensionsToLoad(plan), own));
  const requests = requestsThrough(link, config.cacheKey, () => session.extensionRunner.createContext());
  const create = attempt(() =>
    createAgentSession({
      ...{ cwd, model, resourceLoader, thinkingLevel: plan.facts.thinking, settingsManager: project.settingsManager },
      modelRuntime: runtimeView(parent.modelRuntime, requests),
      scopedModels: [...parent.scopedModels],
      sessionManager,
      tools: [...config.tools],
      excludeTools: excludedTools(plan),
    }),
  );
  const session: AgentSession = (yield* Effect.acquireRelease(create, (created) => close(created.session))).session;

  const events = yield* Queue.unbounded<PiEvent, ChildError>();
  session.subscribe((event) => Queue.offerUnsafe(events, event));
  const run = yield* FiberSet.makeRuntimePromise();
  const uiContext = questionUi(session.extensionRunner.getUIContext(), (question, signal) =>
    run(observer.ask(question), { signal }).catch(() => undefined),
  );
  yield* attempt(() => session.bindExtensions({ uiContext, mode: "rpc" }));
  return handleOf(session, events);
});
