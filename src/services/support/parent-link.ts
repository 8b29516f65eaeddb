// What a child may ask of the user's Pi. An in-process child calls it directly, a child process over a channel, and
// the children of a child use the same link. So every child at every depth is bound in the same way.
import type { AgentMessage } from "@earendil-works/pi-agent-core";

import type { Api, AssistantMessageEvent, Context, Model, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type {
  AgentToolResult,
  ExtensionContext,
  ExtensionError,
  ExtensionToolContext,
  ModelRuntime,
  SessionBoundaryDraft,
  SettingsManager,
  ToolCallEvent,
  ToolCallEventResult,
  ToolDefinition,
  ToolResultEvent,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import type { LentExtension } from "../rules/plan/extensions.ts";
import type { Thinking } from "../schemas/record.ts";

export interface ToolDeclaration extends Omit<ToolDefinition, "execute"> {
  /** Still true in a child process, which gets none of the functions. */
  readonly preparesArguments: boolean;
}

export interface ToolCall {
  readonly name: string;
  readonly id: string;
  readonly input: Record<string, unknown>;
  readonly signal: AbortSignal | undefined;
  onUpdate(partial: AgentToolResult<unknown>): void;
}

export interface ModelRequest {
  readonly model: Model<Api>;
  readonly context: Context;
  readonly options: SimpleStreamOptions;
  /** Set when the child's conversation is cached under another session's id. */
  readonly cacheKey: string | null;
  /** Its router may know another model, so it should hear of an outage before the request is held. */
  readonly canReroute: boolean;
  /** For a child's first request: names the part that its siblings send too, if that is worth caching once. */
  readonly sharedStart: string | undefined;
  onEvent(event: AssistantMessageEvent): void;
}

/** A worktree, and the checkout that it is a copy of. */
export interface Copy {
  readonly path: string;
  readonly root: string;
}

/** What a child's own instance of an extension takes over from the user's Pi. */
export interface Surroundings {
  /** The user's folder, or its copy in the child's worktree. */
  readonly folder: string;
  /** Whether the user's Pi trusts that folder. */
  readonly trusted: boolean;
  readonly flags: Readonly<Record<string, boolean | string>>;
}

/** A text is checked twice: before the child's own instances go over it, and after. */
export interface Pass {
  /** Before: the extensions of which the child has an instance. The other running ones stand in. */
  readonly instances?: ReadonlyArray<string> | undefined;
  /** After: whether they left it as it was, so that the known redactors have seen all of it. */
  readonly isUnchanged?: boolean | undefined;
  /** After: which of these texts and patterns the child's instance of an extension, if any, has not had in memory. */
  notHeld?(path: string, suspects: ReadonlyArray<string>): Promise<ReadonlyArray<string>>;
}

/** Each `ctx` is the calling child's own. Each level that a call passes on its way up adds its worktree to `copies`. */
export interface ParentLink {
  declarations(tools: ReadonlyArray<string>): Promise<ToolDeclaration[]>;
  prepareArguments(tool: string, args: unknown): Promise<unknown>;
  extensions(): Promise<ReadonlyArray<LentExtension>>;
  surroundings(copies?: ReadonlyArray<Copy>): Promise<Surroundings>;
  reportError(error: ExtensionError): Promise<void>;
  /** The ceiling and the guards. `input` is the call's input as the guards left it. */
  guardCall(
    event: ToolCallEvent,
    ctx: ExtensionContext,
    copies?: ReadonlyArray<Copy>,
  ): Promise<ToolCallEventResult & { input: ToolCallEvent["input"] }>;
  /** Has the running redactors go over a result. The `original` is what the child's own instances were given. */
  checkResult(
    result: Pass & { readonly event: ToolResultEvent; readonly original?: ToolResultEvent | undefined },
    ctx: ExtensionContext,
    copies?: ReadonlyArray<Copy>,
  ): Promise<ToolResultEventResult | undefined>;
  /** The same for a conversation, which is asked for only if one of them needs it. */
  checkContext(
    request: Pass & { messages(isOriginal: boolean): Promise<AgentMessage[]> },
    ctx: ExtensionContext,
  ): Promise<AgentMessage[] | undefined>;
  execute(call: ToolCall, ctx: ExtensionToolContext, copies?: ReadonlyArray<Copy>): Promise<AgentToolResult<unknown>>;
  request(request: ModelRequest, ctx: ExtensionContext): Promise<void>;
  route: ModelRuntime["resolveModel"];
  /** The messages and entries that borrowed code meant for the parent's session while it ran for this child. */
  takeRedirected(sessionId: string): Promise<SessionBoundaryDraft[]>;
}

export type BindingSettings = Parameters<SettingsManager["applyOverrides"]>[0];

/** What a child process learns from its parent as it starts. */
export interface Welcome {
  readonly model: Model<Api>;
  readonly thinking: Thinking;
  readonly settings: BindingSettings;
  /** The parent's own values of the variables that `--offline` sets. */
  readonly env: Readonly<Record<string, string | undefined>>;
}

/** As much of a child's `ctx` as can travel to another process. */
export type ContextDescription = Pick<ExtensionToolContext, "cwd" | "model" | "thinkingLevel" | "signal" | "abort"> &
  Partial<Pick<ExtensionToolContext, "executeTool">> & {
    readonly sessionId: string;
    readonly sessionFile: string;
    readonly systemPrompt: string;
    readonly trusted: boolean;
  };
