import type { KeybindingsManager } from "@earendil-works/pi-coding-agent";
import { type Component, matchesKey } from "@earendil-works/pi-tui";
import type { OtherSession } from "../services/support/other-sessions.ts";
import { fit, type Hint, hints, type Paint, rule } from "./format.ts";
import { otherSessionLine } from "./reports.ts";
import { safeLine } from "./safe-text.ts";

interface SessionListHost {
  sessions(): ReadonlyArray<OtherSession>;
  height(): number;
  open(session: OtherSession): void;
  hide(session: OtherSession): void;
  close(): void;
}

const HINTS: ReadonlyArray<Hint> = [
  ["enter", "open"],
  ["x", "stop listing it"],
  ["esc", "close"],
];

/** The other sessions of this folder in which something is waiting. */
export class SessionList implements Component {
  private index = 0;
  private readonly host: SessionListHost;
  private readonly paint: Paint;
  private readonly keys: Pick<KeybindingsManager, "matches">;

  constructor(host: SessionListHost, paint: Paint, keys: Pick<KeybindingsManager, "matches">) {
    this.host = host;
    this.paint = paint;
    this.keys = keys;
  }

  render(width: number): string[] {
    const { paint, host } = this;
    const sessions = host.sessions();
    this.index = Math.max(0, Math.min(this.index, sessions.length - 1));
    const top = Math.max(0, this.index - host.height() + 1);
    const rows = sessions
      .slice(top, top + host.height())
      .map(
        (session, at) =>
          `${top + at === this.index ? paint.bold(paint.fg("accent", "→")) : " "} ${safeLine(otherSessionLine(session, Date.now()))}`,
      );
    return [
      rule(
        paint.bold("Other sessions with subagents waiting"),
        sessions.length > 0 ? paint.fg("muted", `${this.index + 1}/${sessions.length}`) : "",
        width,
        paint,
      ),
      ...(rows.length > 0 ? rows : [paint.fg("muted", "  None.")]),
      rule("", "", width, paint),
      ` ${hints(HINTS, width - 2, paint)}`,
    ].map((line) => fit(line, width));
  }

  handleInput(data: string): void {
    const { host, keys } = this;
    const sessions = host.sessions();
    const session = sessions[this.index];
    if (keys.matches(data, "tui.select.cancel")) host.close();
    else if (keys.matches(data, "tui.select.up")) this.index = Math.max(0, this.index - 1);
    else if (keys.matches(data, "tui.select.down")) this.index = Math.min(sessions.length - 1, this.index + 1);
    else if (session && keys.matches(data, "tui.select.confirm")) host.open(session);
    else if (session && matchesKey(data, "x")) host.hide(session);
  }

  invalidate(): void {}
}
