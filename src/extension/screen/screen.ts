import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Container, type KeyId, type TUI } from "@earendil-works/pi-tui";
import * as Effect from "effect/Effect";
import * as PubSub from "effect/PubSub";
import type { App } from "../../layers/app.ts";
import { isDialogOpen } from "../../layers/pi-internals/focus.ts";
import { Ledger } from "../../services/ledger.ts";
import { messageOf, type Refusal } from "../../services/schemas/errors.ts";
import { type Finished, isActive, type Subagent, summaryOf } from "../../services/schemas/record.ts";
import { Settings } from "../../services/settings.ts";
import { PLAIN } from "../../ui/format.ts";
import { outcomeLine } from "../../ui/notices.ts";
import { safeText } from "../../ui/safe-text.ts";
import { deliver } from "../operations/records.ts";
import { Overlays } from "./overlays.ts";
import { showPanel, type ViewHost } from "./views.ts";
import { WIDGET_KEY, Widget } from "./widget.ts";

const TICK_MS = 1000;
/** Only an outcome is drawn at once. Other changes are gathered, which also keeps drawing out of a child's start. */
const GATHER = "15 millis";

type Run = <A>(effect: Effect.Effect<A, Refusal, App>) => Promise<A>;

/** All that one session shows to the human. */
export class Screen implements ViewHost {
  readonly pi: ExtensionAPI;
  readonly overlays: Overlays;
  private readonly ctx: ExtensionContext;
  private readonly run: Run;
  private readonly widget: Widget;
  private latest: ReadonlyArray<Subagent> = [];
  private enabled = true;
  private expanded = false;
  private closed = false;
  private tui: TUI | undefined;
  private ticker: NodeJS.Timeout | undefined;
  private stopListening: (() => void) | undefined;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, run: Run) {
    this.pi = pi;
    this.ctx = ctx;
    this.run = run;
    this.overlays = new Overlays(ctx.ui, () => this.refresh());
    this.widget = new Widget(ctx, () => this.openPanel());
  }

  readonly records = (): ReadonlyArray<Subagent> => this.latest;

  /** `onKey` hears of every key that the human presses. */
  open(onKey: () => void): Effect.Effect<void, never, Settings> {
    return Effect.map(
      Settings.use((settings) => settings.load()),
      ({ values }) => {
        const { pi, ctx } = this;
        this.enabled = values["ui.enabled"];
        this.expanded = values["ui.defaultExpanded"];
        if (ctx.mode !== "tui") return;
        // A widget's factory is the one place where Pi hands out its TUI without showing anything.
        ctx.ui.setWidget(WIDGET_KEY, (tui) => {
          this.tui = tui;
          return new Container();
        });
        ctx.ui.setWidget(WIDGET_KEY, undefined);
        this.stopListening = ctx.ui.onTerminalInput((data) => {
          onKey();
          return this.overlays.swallows(data) ? { consume: true } : undefined;
        });
        pi.registerShortcut(values["ui.keys.panel"] as KeyId, {
          description: "Open the subagent panel",
          handler: () => this.openPanel(),
        });
        pi.registerShortcut(values["ui.keys.deliver"] as KeyId, {
          description: "Hand unread subagent results to the agent",
          handler: () => this.act(Effect.map(deliver([]), (text) => text && this.say(text))),
        });
      },
    );
  }

  readonly follow: Effect.Effect<never, never, Ledger> = Effect.gen({ self: this }, function* () {
    const ledger = yield* Ledger;
    const changes = yield* ledger.changes;
    for (;;) {
      this.latest = yield* ledger.all;
      yield* Effect.ignore(Effect.try(() => this.refresh()));
      if (!(yield* PubSub.takeAll(changes)).includes("settled")) yield* Effect.sleep(GATHER);
    }
  }).pipe(Effect.scoped);

  close(): void {
    if (this.closed) return;
    this.latest = [];
    this.overlays.close();
    this.refresh();
    this.stopListening?.();
    this.closed = true;
  }

  say(text: string, level: "info" | "warning" | "error" = "info"): void {
    if (this.closed) return;
    if (this.ctx.hasUI) this.ctx.ui.notify(safeText(text), level);
    else console.error(safeText(text));
  }

  act(effect: Effect.Effect<unknown, Refusal, App>): void {
    this.run(effect).catch((error) => this.say(messageOf(error), "error"));
  }

  /** The terminal draws the notice's entry by itself. */
  showOutcomes(records: ReadonlyArray<Finished>): void {
    if (this.ctx.mode === "rpc") this.say(records.map((record) => outcomeLine(summaryOf(record), PLAIN)).join("\n"));
  }

  dialogOpen(): boolean {
    return this.tui !== undefined && isDialogOpen(this.tui);
  }

  toggleExpanded(): string | undefined {
    this.expanded = !(this.enabled && this.expanded);
    this.enabled = true;
    this.refresh();
    return this.latest.length > 0
      ? undefined
      : `The widget will be ${this.expanded ? "expanded" : "compact"} when there are subagents.`;
  }

  openPanel(): void {
    if (this.latest.length === 0) this.say("There are no subagents.");
    else this.act(Effect.promise(() => showPanel(this)));
  }

  /** The clock runs only while an elapsed time that is changing can be seen. */
  private refresh(): void {
    if (this.closed || !this.ctx.hasUI) return;
    // The panel has the same rows.
    this.widget.update(this.enabled ? this.latest : [], this.expanded && !this.overlays.isOpen);
    if (this.overlays.isOpen) this.tui?.requestRender();
    if (this.tui && (this.overlays.isOpen || (this.enabled && this.expanded)) && this.latest.some(isActive)) {
      this.ticker ??= setInterval(() => this.tui?.requestRender(), TICK_MS).unref();
    } else {
      clearInterval(this.ticker);
      this.ticker = undefined;
    }
  }
}
