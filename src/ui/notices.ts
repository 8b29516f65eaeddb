import { type Component, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Summary } from "../services/schemas/record.ts";
import { LOOKS, linesOf, type Paint } from "./format.ts";
import { safeLine } from "./safe-text.ts";

const MOST_COLLAPSED = 8;

export function outcomeLine({ id, label, state, error }: Summary, paint: Paint): string {
  const { icon, word, color } = LOOKS[state];
  const cause = error && state !== "cancelled" ? paint.fg("muted", ` · ${safeLine(error)}`) : "";
  return `${paint.fg(color, `${icon} ${word}`)} ${paint.fg("text", safeLine(label))} ${paint.fg("dim", safeLine(id))}${cause}`;
}

/** A line for each outcome. Expanded, errors are shown whole. */
export const notice = (
  title: string | undefined,
  outcomes: ReadonlyArray<Summary>,
  expanded: boolean,
  paint: Paint,
): Component =>
  linesOf((width) => {
    const shown = (expanded ? outcomes : outcomes.slice(0, MOST_COLLAPSED)).map((outcome) =>
      outcomeLine(outcome, paint),
    );
    const hidden = outcomes.length - shown.length;
    return [
      ...(title ? [paint.fg("muted", title)] : []),
      ...(expanded ? shown.flatMap((line) => wrapTextWithAnsi(line, width - 1)) : shown),
      ...(hidden > 0 ? [paint.fg("dim", `+${hidden} more`)] : []),
    ].map((line) => ` ${line}`);
  });
