// The services of one Pi session. They outlive `/reload`, which replaces only the instance of this extension.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as ManagedRuntime from "effect/ManagedRuntime";
import { type App, appLayer } from "../layers/app.ts";
import { Lease } from "../layers/lending/lease.ts";
import { type Origin, type Pi, Port } from "../layers/pi.ts";
import { findAgentSession, watchReloads } from "../layers/pi-internals/agent-session.ts";
import { asParent } from "../layers/pi-internals/redirect.ts";
import { messageOf, type Refusal } from "../services/schemas/errors.ts";

const SHUTDOWN_LIMIT = "3800 millis";

/** What an instance of this extension knows before any session has started. */
export type Setting = Origin & Pick<Pi["Service"], "childExtension"> & { asChild(): Pi["Service"]["asChild"] };

/** The bundle is evaluated once in a process, so this is still here after a reload. */
const cores = new WeakMap<ExtensionContext["sessionManager"], Core>();

export class Core {
  readonly pi: Pi["Service"];
  private readonly runtime: ManagedRuntime.ManagedRuntime<App, never>;
  private readonly stopWatching: (() => void) | undefined;
  private closing: Promise<void> | undefined;

  /** The core that went on through a reload of this session. */
  static surviving(ctx: ExtensionContext): Core | undefined {
    return cores.get(ctx.sessionManager);
  }

  constructor(api: ExtensionAPI, { cwd, sessionManager, mode, hasUI }: ExtensionContext, setting: Setting) {
    const [port, lease, agentSession] = [new Port(), new Lease(), findAgentSession(api)];
    this.pi = {
      ...setting,
      port,
      lease,
      agentSession,
      cwd,
      sessionManager,
      mode,
      hasUI,
      asChild: setting.asChild(),
    };
    this.runtime = ManagedRuntime.make(appLayer(this.pi));
    this.stopWatching =
      agentSession &&
      watchReloads(agentSession, {
        before: () => lease.suspend(),
        // If no new instance has come for the children, this package is gone and they are stopped.
        after: async () => (port.isAttached ? lease.resume() : this.close()),
      });
    cores.set(sessionManager, this);
  }

  get survivesReload(): boolean {
    return this.stopWatching !== undefined;
  }

  /** Rejects with an error whose message can be shown as it is. */
  async run<A>(effect: Effect.Effect<A, Refusal, App>, signal?: AbortSignal): Promise<A> {
    const logged = Effect.tapDefect(effect, (defect) => Effect.logError("a tool, command or hook", Cause.die(defect)));
    const exit = await asParent(() => this.runtime.runPromiseExit(logged, { signal }));
    if (Exit.isSuccess(exit)) return exit.value;
    throw new Error(Cause.hasInterruptsOnly(exit.cause) ? "Aborted." : messageOf(Cause.squash(exit.cause)));
  }

  close(): Promise<void> {
    if (this.closing) return this.closing;
    cores.delete(this.pi.sessionManager);
    this.stopWatching?.();
    this.pi.port.end();
    this.pi.lease.endIfSuspended();
    const disposed = this.runtime.dispose();
    this.closing = Effect.runPromise(
      Effect.tryPromise(() => disposed).pipe(Effect.timeout(SHUTDOWN_LIMIT), Effect.ignore),
    );
    // Pi makes the instance throw as soon as this has settled.
    return this.closing.finally(() => this.pi.port.detach());
  }
}
