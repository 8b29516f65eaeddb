// A row for each subagent, as the expanded widget and the panel show it.
import { visibleWidth } from "@earendil-works/pi-tui";
import { splitName } from "../services/rules/models.ts";
import { duration, money } from "../services/rules/units.ts";
import { elapsedMs, errorOf, isActive, isUnread, type Subagent } from "../services/schemas/record.ts";
import { whereWorkIs } from "../services/schemas/work.ts";
import { cell, fit, LOOKS, type Look, NEEDS_INPUT, type Paint } from "./format.ts";
import { safeLine } from "./safe-text.ts";

const LABEL = { least: 24, most: 44 };
const ACTIVITY = { least: 11, most: 24 };
const GAP = "  ";

export const lookOf = (record: Subagent): Look => (record.needsInput ? NEEDS_INPUT : LOOKS[record.state]);

/** Lower needs the human sooner. */
export function urgency(record: Subagent): number {
  if (record.needsInput) return 0;
  if (isActive(record)) return record.state === "queued" ? 3 : 1;
  return record.unread ? 2 : 4;
}

function activityOf(record: Subagent, paint: Paint): string {
  if (record.needsInput) return paint.fg("warning", "needs input");
  if (isActive(record)) return paint.fg("muted", safeLine(record.lastEvent));
  const marker = record.unread ? paint.bold(paint.fg("warning", "unread")) : paint.fg("dim", "read");
  const detail = whereWorkIs(record.work).branch ?? (record.state === "cancelled" ? null : errorOf(record.outcome));
  return detail ? `${marker} ${paint.fg("muted", `· ${safeLine(detail.slice(0, 200))}`)}` : marker;
}

/** In the order in which they join as the screen widens. */
const EXTRAS: ReadonlyArray<(record: Subagent) => string> = [
  ({ model }) => splitName(model).id,
  ({ context }) => context,
  ({ tools }) => tools,
  ({ usage }) => money(usage.cost.total),
];

const widest = (texts: ReadonlyArray<string>): number =>
  texts.reduce((most, text) => Math.max(most, visibleWidth(text)), 0);

export function drawRows(records: ReadonlyArray<Subagent>, now: number, width: number, paint: Paint): string[] {
  const labels = records.map(({ label }) => safeLine(label));
  const wanted = Math.min(widest(labels), LABEL.most);
  let labelWidth = Math.min(wanted, LABEL.least, width - 2);
  let room = width - 2 - labelWidth;
  const take = (cells: number): boolean => {
    if (cells > room) return false;
    room -= cells;
    return true;
  };
  /** A column of one width, or none if it does not fit. */
  const column = (text: (record: Subagent) => string): string[] | undefined => {
    const texts = records.map((record) => safeLine(text(record)));
    const size = Math.min(widest(texts), 28);
    return take(size + GAP.length) ? texts.map((one) => cell(one, size)) : undefined;
  };

  // On a narrow screen the label gives up some of its room to the time and the unread marker.
  const borrowed = Math.max(0, Math.min(labelWidth - 10, 20 - room));
  labelWidth -= borrowed;
  room += borrowed;
  const hasActivity = take(Math.min(ACTIVITY.least, Math.max(6, room - GAP.length)) + GAP.length);
  const times = column((record) => (record.startedAt === null ? "" : duration(elapsedMs(record, now))));
  const states = column((record) => LOOKS[record.state].word);
  const ids = column(({ id }) => id);
  room = Math.max(0, room - (ACTIVITY.most - ACTIVITY.least));
  const grown = Math.max(0, Math.min(room, wanted - labelWidth));
  labelWidth += grown;
  room -= grown;
  const extras = EXTRAS.map((text) => {
    const texts = column(text);
    if (!texts) room = 0;
    return texts;
  });

  return records.map((record, row) => {
    const { icon, color } = lookOf(record);
    const dim = (text: string | undefined): string | undefined => text && paint.fg("dim", text);
    const label = cell(labels[row] ?? "", labelWidth);
    const head = [
      states && paint.fg(color, states[row] ?? ""),
      dim(ids?.[row]),
      isActive(record) || isUnread(record) ? paint.fg("text", label) : paint.fg("muted", label),
      dim(times?.[row]),
    ];
    const start = `${paint.fg(color, icon)} ${head.filter(Boolean).join(GAP)}`;
    const end = extras.flatMap((texts) => (texts ? [GAP + dim(texts[row])] : [])).join("");
    const middle = hasActivity
      ? GAP + cell(activityOf(record, paint), width - visibleWidth(start + end) - GAP.length)
      : "";
    return fit((start + middle + end).trimEnd(), width);
  });
}
