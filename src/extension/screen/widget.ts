import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import type { Component, TUI } from "@earendil-works/pi-tui";
import { linesOf, PLAIN } from "../../ui/format.ts";
import { type DrawWidget, type WidgetState, widgetOf } from "../../ui/widget.ts";

export const WIDGET_KEY = "subagents";
/** An RPC client does not say how large it is. Pi's own limit for a text widget is ten lines. */
const RPC_SIZE = { width: 120, height: 10 };

/** Keeps Pi's widget in step with the records, and asks for a frame only when it would look different. */
export class Widget {
  private draw: DrawWidget = () => [];
  private shown = "";
  private tui: TUI | undefined;
  private readonly ctx: ExtensionContext;
  private readonly onClick: () => void;

  constructor(ctx: ExtensionContext, onClick: () => void) {
    this.ctx = ctx;
    this.onClick = onClick;
  }

  update(state: WidgetState): void {
    const { ui, mode } = this.ctx;
    this.draw = widgetOf(state);
    const lines = state.records.length > 0 ? this.draw(RPC_SIZE.width, RPC_SIZE.height, PLAIN) : undefined;
    const before = this.shown;
    this.shown = lines?.join("\n") ?? "";
    if (this.shown === before && !(state.expanded && mode === "tui" && lines)) return;
    if (mode !== "tui" || !lines) ui.setWidget(WIDGET_KEY, lines);
    else if (before) this.tui?.requestRender();
    else ui.setWidget(WIDGET_KEY, (tui, theme) => this.component(tui, theme));
  }

  private component(tui: TUI, theme: Theme): Component {
    this.tui = tui;
    return {
      ...linesOf((width) => this.draw(width - 2, Math.floor(tui.terminal.rows / 3), theme).map((line) => ` ${line}`)),
      handleMouse: ({ type }) => {
        if (type === "click") this.onClick();
        return type === "click" || type === "press" ? { handled: true } : undefined;
      },
    };
  }
}
