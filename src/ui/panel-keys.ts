// What each key of the panel does to the selected record.
import type { KeyId } from "@earendil-works/pi-tui";
import { isActive, isFinished, isUnread, type Subagent } from "../services/schemas/record.ts";
import { canRetry, unappliedPlace } from "./facts.ts";

export type Action = "answer" | "attach" | "write" | "retry" | "cancel" | "clear" | "diff" | "apply" | "discard";

export interface PanelKey {
  readonly key: KeyId;
  readonly action: Action;
  /** What the hint calls it. */
  readonly word: string;
  /** With this, the key has to be pressed twice. It ends the sentence "x again to …". */
  readonly warning?: string | undefined;
}

function clearWarning(record: Subagent): string | undefined {
  const place = unappliedPlace(record);
  if (place) return `clear ${record.id}. Its work stays on ${place}, unapplied`;
  return isUnread(record) ? `clear unread ${record.id}` : undefined;
}

/** The keys that apply to a record, the most useful first. */
export function keysFor(record: Subagent): PanelKey[] {
  const { id, needsInput } = record;
  const place = unappliedPlace(record);
  const keys: Array<PanelKey | false> = [
    canRetry(record) && { key: "r", action: "retry", word: "retry" },
    { key: "s", action: "write", word: isActive(record) ? "steer" : "continue" },
    needsInput && { key: "a", action: "attach", word: "attach" },
    isActive(record) && { key: "c", action: "cancel", word: "cancel", warning: `cancel ${id}` },
    (!!place || record.work?.state === "applied") && { key: "d", action: "diff", word: "diff" },
    !!place && { key: "p", action: "apply", word: "apply", warning: `apply the work of ${id} to your files` },
    !!place && { key: "shift+d", action: "discard", word: "discard", warning: `delete ${place}` },
    isFinished(record) && { key: "x", action: "clear", word: "clear", warning: clearWarning(record) },
  ];
  return keys.filter((key) => key !== false);
}
