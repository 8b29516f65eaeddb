import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as ManagedRuntime from "effect/ManagedRuntime";
import { type App, appLayer } from "../layers/app.ts";
import type { Models, Pi } from "../layers/pi.ts";
import { findBrief } from "../layers/transcripts.ts";
import { Ledger } from "../services/ledger.ts";
import { Notifier } from "../services/notifier.ts";
import { plural } from "../services/rules/text.ts";
import { messageOf, type Refusal } from "../services/schemas/errors.ts";
import { isActive, type RunnerKind } from "../services/schemas/record.ts";
import { safeDeep } from "../ui/safe-text.ts";
import { Screen } from "./screen/screen.ts";

const SHUTDOWN_LIMIT = "2800 millis";

/** Where this copy of the package runs: in the user's own Pi, or in a child. */
export type Place = "top" | RunnerKind;

export interface Origin {
  readonly place: Place;
  /** This package's entry file. */
  readonly entry: string;
  /** What an in-process child borrows from its parent. */
  readonly models?: Models;
}

type ChildExtension = Pi["Service"]["childExtension"];

/** The services of one Pi session, and the way into them from Pi's callbacks. */
export class Session {
  readonly ctx: ExtensionContext;
  readonly screen: Screen;
  lastRunAborted: boolean | undefined;
  private readonly runtime: ManagedRuntime.ManagedRuntime<App, never>;

  constructor(
    api: ExtensionAPI,
    ctx: ExtensionContext,
    { place, entry, models }: Origin,
    childExtension: ChildExtension,
  ) {
    const brief = place === "top" ? undefined : findBrief(ctx.sessionManager.getEntries())?.brief;
    const screen = new Screen(api, ctx, (effect) => this.run(effect));
    this.ctx = ctx;
    this.screen = screen;
    this.runtime = ManagedRuntime.make(
      appLayer(
        {
          api,
          ctx,
          brief,
          entry,
          childExtension,
          models: () => models ?? { model: ctx.model, modelRegistry: ctx.modelRegistry },
        },
        {
          dialogOpen: () => screen.dialogOpen(),
          aborted: () => this.lastRunAborted,
          warn: (text) => screen.say(text, "warning"),
          announce: (records) => screen.announce(records),
          clean: safeDeep,
        },
      ),
    );
  }

  /** Rejects with an error whose message can be shown as it is. */
  async run<A>(effect: Effect.Effect<A, Refusal, App>, signal?: AbortSignal): Promise<A> {
    const exit = await this.runtime.runPromiseExit(effect, { signal });
    if (Exit.isSuccess(exit)) return exit.value;
    throw new Error(Cause.hasInterruptsOnly(exit.cause) ? "Aborted." : messageOf(Cause.squash(exit.cause)));
  }

  /** For work that nobody waits for. */
  fork(effect: Effect.Effect<void, never, App>): void {
    this.runtime.runFork(effect);
  }

  stir(): void {
    this.fork(Notifier.use((notifier) => notifier.stir));
  }

  async close(): Promise<void> {
    this.screen.close();
    const disposed = this.runtime.dispose();
    await Effect.runPromise(Effect.tryPromise(() => disposed).pipe(Effect.timeout(SHUTDOWN_LIMIT), Effect.ignore));
  }
}

/** Throws outside a session. */
export type CurrentSession = () => Session;

/** Opens a Session when Pi starts one, and closes it when Pi leaves it. */
export function trackSession(pi: ExtensionAPI, origin: Origin, childExtension: ChildExtension): CurrentSession {
  const { place } = origin;
  let session: Session | undefined;

  pi.on("session_start", async (_event, ctx) => {
    await session?.close();
    const opened = new Session(pi, ctx, origin, childExtension);
    session = opened;
    if (place !== "top") return;
    await opened.run(opened.screen.open(() => opened.stir()));
    if (ctx.hasUI) opened.fork(opened.screen.follow);
  });

  // The closed session stays the current one: Pi may still send events, and its runtime refuses them.
  pi.on("session_shutdown", () => session?.close());

  const confirmLeaving = async (_event: unknown, ctx: ExtensionContext): Promise<{ cancel: boolean }> => {
    if (!session || !ctx.hasUI || place !== "top") return { cancel: false };
    const active = (await session.run(Ledger.use((ledger) => ledger.all))).filter(isActive).length;
    const question = `This cancels ${plural(active, "active subagent")}.`;
    return { cancel: active > 0 && !(await ctx.ui.confirm("Leave this session?", question)) };
  };
  pi.on("session_before_switch", confirmLeaving);
  pi.on("session_before_fork", confirmLeaving);

  return () => {
    if (!session) throw new Error("Subagents are not available before the session has started.");
    return session;
  };
}
