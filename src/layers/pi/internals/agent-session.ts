// An extension is given an API and a context, but not the AgentSession behind them. Only that has the loaded
// extensions and the model runtime, and only it outlives `/reload`.
import {
  AgentSession,
  type ExtensionAPI,
  type ToolCallEvent,
  type ToolCallEventResult,
} from "@earendil-works/pi-coding-agent";

/** Relies on `pi.getActiveTools()` calling the session's `getActiveToolNames` at once. The patch lasts for that call. */
export function findAgentSession(pi: ExtensionAPI): AgentSession | undefined {
  const { prototype } = AgentSession;
  const original = prototype.getActiveToolNames;
  let found: AgentSession | undefined;
  prototype.getActiveToolNames = function (this: AgentSession): string[] {
    found = this;
    return original.call(this);
  };
  try {
    pi.getActiveTools();
  } finally {
    prototype.getActiveToolNames = original;
  }
  return found;
}

interface ReloadWatcher {
  before(): Promise<void>;
  after(): Promise<void>;
}

/**
 * Pi's events reach each extension in turn, so ours say neither that no guard has shut down yet, nor that all the new
 * ones have started. And none comes if this package is no longer installed. Relies on `/reload` calling `reload`.
 */
export function watchReloads(session: AgentSession, watcher: ReloadWatcher): () => void {
  const original = session.reload;
  let underWay = 0;
  session.reload = async (options) => {
    // Pi refuses these, and changes nothing.
    if (session.isStreaming || session.isCompacting) return original.call(session, options);
    underWay++;
    try {
      await watcher.before();
      await original.call(session, options);
    } finally {
      // An RPC client or an extension can start a reload before the last one has ended.
      if (--underWay === 0) await watcher.after();
    }
  };
  return () => {
    session.reload = original;
  };
}

/** Disposing of a session does not tell its extensions. Only Pi's own modes do that. */
export const emitShutdown = (session: AgentSession): Promise<unknown> =>
  session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });

/** Has a session's guards judge a call without running it, which `ctx.executeTool` cannot. */
export const emitToolCall = (session: AgentSession, event: ToolCallEvent): Promise<ToolCallEventResult | undefined> =>
  session.extensionRunner.emitToolCall(event);

/** Pi makes a closed session's `ctx` throw. From a late timer of an extension, that would kill the user's Pi. */
export function disposeQuietly(session: AgentSession): void {
  session.setActiveToolsByName([]);
  session.extensionRunner.invalidate = () => {};
  session.dispose();
}
