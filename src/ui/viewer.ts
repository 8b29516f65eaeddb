import { type KeybindingsManager, keyText } from "@earendil-works/pi-coding-agent";
import { type Component, matchesKey, type TuiMouseEvent, type TuiMouseEventResult } from "@earendil-works/pi-tui";
import { elapsedMs, errorOf, isActive, type Subagent } from "../services/record.ts";
import { duration, firstThatFits, fit, hints, money, type Paint, rule } from "./format.ts";
import { lookOf } from "./rows.ts";
import { safeLine } from "./safe-text.ts";
import { type Document, Scroller } from "./scroller.ts";

/** The title rule, the status line and the key rule. */
const CHROME_LINES = 3;
const NARROW = 30;

export interface Viewing {
  readonly document: Document & { sync?(): void };
  /** The block to open at, or the end. */
  readonly from: number | "end";
  record(): Subagent;
  height(): number;
  /** Absent where there is nothing to expand. */
  toggleExpanded?(): void;
  close(): void;
}

function statusLine(record: Subagent, width: number, paint: Paint): string {
  const { icon, word, color } = lookOf(record);
  const detail = isActive(record) ? record.lastEvent : errorOf(record.outcome);
  const parts = [
    record.startedAt !== null && duration(elapsedMs(record, Date.now())),
    detail !== word && detail,
  ].filter(Boolean);
  return fit(
    ` ${paint.fg(color, `${icon} ${word}`)}${paint.fg("muted", parts.map((part) => ` · ${safeLine(String(part))}`).join(""))}`,
    width,
  );
}

/** A full-screen, read-only view of one subagent: its transcript, or its result. */
export class Viewer implements Component {
  private readonly scroller: Scroller;
  private readonly viewing: Viewing;
  private readonly paint: Paint;
  private readonly keys: Pick<KeybindingsManager, "matches">;

  constructor(viewing: Viewing, paint: Paint, keys: Pick<KeybindingsManager, "matches">) {
    this.viewing = viewing;
    this.paint = paint;
    this.keys = keys;
    this.scroller = new Scroller(viewing.document, viewing.from);
  }

  render(width: number): string[] {
    const { paint, viewing, scroller } = this;
    const record = viewing.record();
    const height = this.bodyHeight();
    viewing.document.sync?.();
    const body = scroller.render(width, height);
    const facts = [record.id, record.model, record.context, record.tools, money(record.usage.cost.total)].map(safeLine);
    const shownFacts = firstThatFits(
      facts.map((_, dropped) => facts.slice(0, facts.length - dropped).join(" · ")),
      width / 2,
    );
    const [long, short] = scroller.atEnd ? ["read-only", ""] : ["↓ more", "↓"];
    const place = width < NARROW ? short : long;
    const keys = [
      ["esc", "back"],
      ["↑↓", "scroll"],
      ...(viewing.toggleExpanded ? [[keyText("app.tools.expand"), "expand"] as const] : []),
      ["home/end", "jump"],
    ] as const;
    return [
      rule(paint.bold(safeLine(record.label)), paint.fg("muted", shownFacts), width, paint),
      ...Array.from({ length: height }, (_, row) => body[row] ?? ""),
      statusLine(record, width, paint),
      rule(
        hints(keys, width - place.length - 6, paint),
        place && paint.fg(scroller.atEnd ? "muted" : "accent", place),
        width,
        paint,
      ),
    ];
  }

  handleInput(data: string): void {
    const { scroller, viewing } = this;
    const page = Math.max(1, this.bodyHeight() - 1);
    if (this.keys.matches(data, "tui.select.cancel")) viewing.close();
    else if (matchesKey(data, "up")) scroller.scroll(-1);
    else if (matchesKey(data, "down")) scroller.scroll(1);
    else if (matchesKey(data, "pageUp")) scroller.scroll(-page);
    else if (matchesKey(data, "pageDown")) scroller.scroll(page);
    else if (matchesKey(data, "home")) scroller.toStart();
    else if (matchesKey(data, "end")) scroller.following = true;
    else if (this.keys.matches(data, "app.tools.expand")) {
      viewing.toggleExpanded?.();
      scroller.invalidate();
    }
  }

  handleMouse({ type, wheelDelta = 0 }: TuiMouseEvent): TuiMouseEventResult | undefined {
    if (type !== "wheel") return undefined;
    this.scroller.scroll(wheelDelta);
    return { handled: true };
  }

  invalidate(): void {
    this.scroller.invalidate();
  }

  private bodyHeight(): number {
    return Math.max(1, this.viewing.height() - CHROME_LINES);
  }
}
