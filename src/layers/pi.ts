import type { AgentSession, ExtensionAPI, ExtensionContext, ExtensionFactory } from "@earendil-works/pi-coding-agent";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type { ChildConfig } from "../services/schemas/plan.ts";
import type { Finished } from "../services/schemas/record.ts";
import type { Lease } from "./lending/lease.ts";
import type { ParentLink } from "./lending/link.ts";
import { asParent } from "./pi-internals/redirect.ts";
import type { ChildSetting } from "./runner/child-setting.ts";

/** What only the screen can see or show. */
export interface Surface {
  dialogOpen(): boolean;
  warn(text: string): void;
  /** Tells a client that does not draw entries. */
  showOutcomes(records: ReadonlyArray<Finished>): void;
  /** Makes a child's words safe to show. */
  clean<A>(value: A): A;
}

/** One loading of this extension. `/reload` replaces it, and its `api` and `ctx` throw from then on. */
export interface Instance {
  readonly api: ExtensionAPI;
  readonly ctx: ExtensionContext;
  readonly surface: Surface;
}

/** The one way from the services to the current instance. Calls wait while there is none. */
export class Port {
  private instance: Instance | undefined;
  private readonly attached = Latch.makeUnsafe(false);
  private ended = false;

  attach(instance: Instance): void {
    this.instance = instance;
    this.attached.openUnsafe();
  }

  detach(): void {
    this.instance = undefined;
    if (!this.ended) this.attached.closeUnsafe();
  }

  /** No instance will come any more. */
  end(): void {
    this.ended = true;
    this.attached.openUnsafe();
  }

  get isAttached(): boolean {
    return this.instance !== undefined;
  }

  /** `orElse` runs if the port has ended without an instance. Without it, the call is interrupted then. */
  use<A>(call: (instance: Instance) => A, orElse?: () => A): Effect.Effect<A> {
    return Effect.suspend(() => {
      const { instance } = this;
      if (instance) return Effect.succeed(asParent(() => call(instance)));
      if (!this.ended) return Effect.andThen(this.attached.await, this.use(call, orElse));
      return orElse ? Effect.sync(orElse) : Effect.interrupt;
    });
  }
}

/** Where this package's code comes from. */
export interface Origin {
  /** The entry file, which a child process loads. */
  readonly entry: string;
  /** Tells the running code from that of any other version. */
  readonly build: string;
}

/** The Pi session that the services belong to. All of this outlives `/reload`. */
export class Pi extends Context.Service<
  Pi,
  Origin & {
    readonly port: Port;
    readonly cwd: string;
    readonly sessionManager: ExtensionContext["sessionManager"];
    readonly mode: ExtensionContext["mode"];
    readonly hasUI: boolean;
    /** Missing on a Pi whose internals have changed. */
    readonly agentSession: AgentSession | undefined;
    /** The right to run the code of the user's extensions, which a reload suspends. */
    readonly lease: Lease;
    /** Set when this session is itself a child. */
    readonly asChild: { readonly config: ChildConfig; readonly link: ParentLink } | undefined;
    /** How the agent's latest run changed its system prompt and tools on their way to the model. */
    promptOverrides?: { readonly forceSystemPrompt?: string | undefined; readonly hiddenTools?: string[] };
    /** This package as it runs inside an in-process child. */
    childExtension(setting: ChildSetting): ExtensionFactory;
  }
>()("subagent-inbox/Pi") {}
