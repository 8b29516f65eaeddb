import { isUnread, type Subagent } from "../services/schemas/record.ts";
import { firstThatFits, LOOKS, NEEDS_INPUT, type Paint } from "./format.ts";
import { drawRows, urgency } from "./rows.ts";

const TITLE = "subagents";

/** The counts, and a function that words them for a width. The unread count is the last thing to go. */
export function summarize(records: ReadonlyArray<Subagent>): (width: number, paint: Paint) => string {
  const byLook = Map.groupBy(records, ({ state }) => LOOKS[state]);
  const states = [...new Set(Object.values(LOOKS))].map((look) => ({ ...look, count: byLook.get(look)?.length ?? 0 }));
  const pressing = [
    { ...NEEDS_INPUT, count: records.filter(({ needsInput }) => needsInput).length },
    { ...NEEDS_INPUT, word: "unread", count: records.filter(isUnread).length },
  ];
  return (width, paint) => {
    const worded = (counts: typeof states, short = false): string[] =>
      counts
        .filter(({ count }) => count > 0)
        .map(({ count, word, icon, color }) => paint.fg(color, short ? `${count}${icon}` : `${count} ${word}`));
    const join = (parts: ReadonlyArray<string>): string => parts.filter(Boolean).join(paint.fg("dim", " · "));
    const titled = (text: string): string => `${paint.fg("muted", TITLE)}  ${text}`;
    const urgent = worded(pressing).map((text) => paint.bold(text));
    const full = join([...worded(states), ...urgent]);
    const signs = join([worded(states, true).join(" "), ...urgent]);
    const last = urgent.length > 0 ? [join(urgent), ...urgent.slice(-1)] : [];
    return firstThatFits([titled(full), titled(signs), signs, ...last], width);
  };
}

/** Rows for the expanded widget. When not all fit, those that most need the human stay. */
export function expandedRows(
  records: ReadonlyArray<Subagent>,
  now: number,
  width: number,
  height: number,
  paint: Paint,
): string[] {
  if (records.length <= height) return drawRows(records, now, width, paint);
  if (height < 1) return [];
  const kept = new Set(records.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, height - 1));
  const rows = drawRows(
    records.filter((record) => kept.has(record)),
    now,
    width,
    paint,
  );
  return [...rows, paint.fg("dim", `+${records.length - kept.size} more`)];
}
