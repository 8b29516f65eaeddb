// A link across a channel. The child's `ctx` cannot travel, so the parent makes a stand-in from a description of it.
import { statSync } from "node:fs";
import type { Api, AssistantMessage, AssistantMessageEvent, Model } from "@earendil-works/pi-ai";
import {
  type AgentSession,
  type ExtensionContext,
  type ExtensionToolContext,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import type { Thinking } from "../../services/schemas/record.ts";
import { silentUi } from "../pi-internals/handlers.ts";
import type { BindingSettings } from "../runner/child-setting.ts";
import { type Endpoint, openChannel } from "./channel.ts";
import type { ModelRequest, ParentLink } from "./link.ts";

/** What a child process learns from its parent as it starts. */
export interface Welcome {
  readonly model: Model<Api>;
  readonly thinking: Thinking;
  readonly settings: BindingSettings;
  /** The parent's own values of the variables that `--offline` sets. */
  readonly env: Readonly<Record<string, string | undefined>>;
}

type Described = Pick<ExtensionToolContext, "cwd" | "model" | "thinkingLevel" | "signal" | "abort"> &
  Partial<Pick<ExtensionToolContext, "executeTool">> & {
    readonly sessionId: string;
    readonly sessionFile: string;
    readonly systemPrompt: string;
    readonly trusted: boolean;
  };

const describe = (ctx: ExtensionContext | ExtensionToolContext): Described => ({
  ...{
    cwd: ctx.cwd,
    model: ctx.model,
    thinkingLevel: ctx.thinkingLevel ?? "off",
    signal: ctx.signal,
    abort: ctx.abort,
  },
  ...("executeTool" in ctx && { executeTool: ctx.executeTool }),
  sessionId: ctx.sessionManager.getSessionId(),
  sessionFile: ctx.sessionManager.getSessionFile() ?? "",
  systemPrompt: ctx.getSystemPrompt(),
  trusted: ctx.isProjectTrusted(),
});

/** Reads the child's file only when a guard asks for more than its id, and again only when the file has grown. */
function sessionReader({ sessionId, sessionFile, cwd }: Described): ExtensionContext["sessionManager"] {
  let read: { readonly size: number; readonly session: SessionManager } | undefined;
  return new Proxy({} as SessionManager, {
    get(_target, name) {
      if (name === "getSessionId") return () => sessionId;
      if (name === "getSessionFile") return () => sessionFile;
      const { size } = statSync(sessionFile);
      if (read?.size !== size) read = { size, session: SessionManager.open(sessionFile, undefined, cwd) };
      return Reflect.get(read.session, name)?.bind?.(read.session);
    },
  });
}

function standIn(session: AgentSession, described: Described): ExtensionToolContext {
  const { cwd, model, thinkingLevel = "off", signal, abort, systemPrompt, trusted } = described;
  return {
    ...{ cwd, model, thinkingLevel, signal, abort, mode: "rpc", hasUI: false, tools: [], ui: silentUi(session) },
    sessionManager: sessionReader(described),
    modelRegistry: session.extensionRunner.getModelRegistry(),
    scopedModels: session.scopedModels,
    executeTool: described.executeTool ?? (() => Promise.reject(new Error("Only a tool can call other tools."))),
    getSystemPrompt: () => systemPrompt,
    isProjectTrusted: () => trusted,
    ...{ isIdle: () => false, hasPendingMessages: () => false, getContextUsage: () => undefined },
    ...{ shutdown: () => {}, compact: () => {} },
  };
}

/** Each delta carries the whole reply so far. Sending that would cost the square of the reply's length. */
const slimmed = (event: AssistantMessageEvent): object => ("delta" in event ? { ...event, partial: undefined } : event);

export function serveLink(endpoint: Endpoint, link: ParentLink, session: AgentSession, welcome: Welcome): void {
  const withCtx =
    <A>(method: (first: A, ctx: ExtensionToolContext) => unknown) =>
    (first: A, described: Described): unknown =>
      method(first, standIn(session, described));
  openChannel(endpoint, {
    ...link,
    welcome: () => welcome,
    ...{ guardCall: withCtx(link.guardCall), guardResult: withCtx(link.guardResult) },
    ...{ guardContext: withCtx(link.guardContext), execute: withCtx(link.execute) },
    request: withCtx((request: ModelRequest, ctx) =>
      link.request({ ...request, onEvent: (event) => request.onEvent(slimmed(event) as AssistantMessageEvent) }, ctx),
    ),
  });
}

/** The request hooks are passed only if something in the child could want them, since that sends each request twice more. */
export function connectLink(
  endpoint: Endpoint,
  hasRequestHooks: () => boolean,
): { readonly link: ParentLink; welcome(): Promise<Welcome> } {
  const call = openChannel(endpoint, {});
  const link: ParentLink = {
    declarations: (tools) => call("declarations", tools),
    listensTo: (what) => call("listensTo", what),
    guardCall: (event, ctx) => call("guardCall", event, describe(ctx)),
    guardResult: (event, ctx) => call("guardResult", event, describe(ctx)),
    guardContext: (messages, ctx) => call("guardContext", messages, describe(ctx)),
    execute: (toolCall, ctx) => call("execute", toolCall, describe(ctx)),
    route: (...args) => call("route", ...args),
    takeRedirected: (sessionId) => call("takeRedirected", sessionId),
    request(request, ctx) {
      const hooks = hasRequestHooks() ? ["onPayload", "onResponse", "transformHeaders"] : [];
      const options = Object.entries(request.options).filter(
        ([name, value]) =>
          (typeof value !== "function" || hooks.includes(name)) && name !== "model" && name !== "telemetry",
      );
      let latest: AssistantMessage | undefined;
      const onEvent = (event: AssistantMessageEvent): void => {
        latest = ("partial" in event && event.partial) || latest;
        request.onEvent(latest && "delta" in event ? { ...event, partial: latest } : event);
      };
      return call("request", { ...request, options: Object.fromEntries(options), onEvent }, describe(ctx));
    },
  };
  return { link, welcome: () => call("welcome") };
}
