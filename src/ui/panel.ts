import type { KeybindingsManager } from "@earendil-works/pi-coding-agent";
import { type Component, matchesKey, type TuiMouseEvent, type TuiMouseEventResult } from "@earendil-works/pi-tui";
import { isActive, isFinished, type Subagent } from "../services/schemas/record.ts";
import { fit, hints, type Paint, rule } from "./format.ts";
import { drawRows, urgency } from "./rows.ts";

export interface PanelActions {
  records(): ReadonlyArray<Subagent>;
  /** How many rows there is room for. */
  height(): number;
  attach(id: string): void;
  answer(id: string): void;
  cancel(id: string): void;
  clear(id: string): void;
  close(): void;
}

/** The list from which the human picks a subagent. */
export class Panel implements Component {
  private selectedId: string | undefined;
  private index = 0;
  private top = 0;
  /** A key that would lose work or an unread result, and so has to be pressed again. */
  private armed: { readonly key: string; readonly id: string; readonly warning: string } | undefined;
  private readonly actions: PanelActions;
  private readonly paint: Paint;
  private readonly keys: Pick<KeybindingsManager, "matches">;

  constructor(actions: PanelActions, paint: Paint, keys: Pick<KeybindingsManager, "matches">) {
    this.actions = actions;
    this.paint = paint;
    this.keys = keys;
    this.selectedId = actions.records().toSorted((a, b) => urgency(a) - urgency(b))[0]?.id;
  }

  render(width: number): string[] {
    const { paint } = this;
    const records = this.actions.records();
    const selected = this.move(0);
    const height = Math.max(1, this.actions.height());
    this.top = Math.max(0, this.index - height + 1, Math.min(this.top, this.index, records.length - height));
    const rows = drawRows(records.slice(this.top, this.top + height), Date.now(), width - 3, paint).map(
      (row, at) => `${this.top + at === this.index ? paint.bold(paint.fg("accent", "→")) : " "} ${row}`,
    );
    const keys: Array<readonly [string, string]> = [
      ["enter", selected?.needsInput ? "answer" : "attach"],
      ["esc", "close"],
      selected && isActive(selected) ? ["c", "cancel"] : ["x", "clear"],
      ...(selected?.needsInput ? [["a", "attach"] as const] : []),
      ["↑↓", "select"],
    ];
    return [
      rule(
        paint.bold("Subagents"),
        selected ? paint.fg("muted", `${this.index + 1}/${records.length}`) : "",
        width,
        paint,
      ),
      ...(selected ? rows : [paint.fg("muted", "  None.")]),
      rule(this.armed ? paint.fg("warning", this.armed.warning) : hints(keys, width - 3, paint), "", width, paint),
    ].map((line) => fit(line, width));
  }

  handleInput(data: string): void {
    const { actions, keys, armed } = this;
    const record = this.move(0);
    this.armed = undefined;
    const confirmed = (key: string, id: string, what: string): boolean => {
      if (armed?.key === key && armed.id === id) return true;
      this.armed = { key, id, warning: `${key} again to ${what} ${id}` };
      return false;
    };
    if (keys.matches(data, "tui.select.cancel")) actions.close();
    else if (keys.matches(data, "tui.select.up")) this.move(-1);
    else if (keys.matches(data, "tui.select.down")) this.move(1);
    else if (keys.matches(data, "tui.select.pageUp")) this.move(-actions.height());
    else if (keys.matches(data, "tui.select.pageDown")) this.move(actions.height());
    else if (!record) return;
    else if (keys.matches(data, "tui.select.confirm")) this.choose(record);
    else if (matchesKey(data, "a")) actions.attach(record.id);
    else if (matchesKey(data, "c") && isActive(record) && confirmed("c", record.id, "cancel"))
      actions.cancel(record.id);
    else if (
      matchesKey(data, "x") &&
      isFinished(record) &&
      (!record.unread || confirmed("x", record.id, "clear unread"))
    )
      actions.clear(record.id);
  }

  handleMouse({ type, y, height, wheelDelta = 0 }: TuiMouseEvent): TuiMouseEventResult {
    const clicked = type === "click" && y > 0 && y < height - 1 && this.actions.records()[this.top + y - 1];
    if (clicked) this.choose(clicked);
    if (type === "wheel") this.move(Math.sign(wheelDelta));
    return { handled: true };
  }

  invalidate(): void {}

  private choose({ id, needsInput }: Subagent): void {
    if (needsInput) this.actions.answer(id);
    else this.actions.attach(id);
  }

  /** The selection stays with its record as others come and go, and falls to a neighbour when it is cleared. */
  private move(by: number): Subagent | undefined {
    const records = this.actions.records();
    const found = records.findIndex(({ id }) => id === this.selectedId);
    this.index = Math.max(0, Math.min(records.length - 1, (found < 0 ? this.index : found) + by));
    this.selectedId = records[this.index]?.id;
    return records[this.index];
  }
}
