// What a child may ask of the user's Pi. An in-process child calls it directly, a child process over a channel, and
// the children of a child use the same link. So every child at every depth is bound in the same way.
import type { Api, AssistantMessageEvent, Context, Model, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type {
  AgentToolResult,
  ExtensionContext,
  ExtensionToolContext,
  ModelRuntime,
  SessionBoundaryDraft,
  ToolCallEvent,
  ToolCallEventResult,
  ToolDefinition,
  ToolResultEvent,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import type { Message } from "../../services/schemas/transcript.ts";

export type ToolDeclaration = Omit<ToolDefinition, "execute">;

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
  onEvent(event: AssistantMessageEvent): void;
}

/** Each `ctx` is the calling child's own. */
export interface ParentLink {
  declarations(tools: ReadonlyArray<string>): Promise<ToolDeclaration[]>;
  /** Whether any guard wants to see this, which spares a child process from sending it. */
  listensTo(what: "context" | "tool_result"): Promise<boolean>;
  /** The ceiling and the guards. `input` is the call's input as the guards left it. */
  guardCall(
    event: ToolCallEvent,
    ctx: ExtensionContext,
  ): Promise<ToolCallEventResult & { input: ToolCallEvent["input"] }>;
  guardResult(event: ToolResultEvent, ctx: ExtensionContext): Promise<ToolResultEventResult | undefined>;
  guardContext(messages: Message[], ctx: ExtensionContext): Promise<Message[]>;
  execute(call: ToolCall, ctx: ExtensionToolContext): Promise<AgentToolResult<unknown>>;
  request(request: ModelRequest, ctx: ExtensionContext): Promise<void>;
  route: ModelRuntime["resolveModel"];
  /** The messages and entries that borrowed code meant for the parent's session while it ran for this child. */
  takeRedirected(sessionId: string): Promise<SessionBoundaryDraft[]>;
}
