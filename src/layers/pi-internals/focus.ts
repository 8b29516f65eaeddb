// Pi reports only some dialogs, but all of them take the focus from the editor. Relies on the TUI's
// `getFocusedComponent`, which its interface leaves out, and on only editors having `getText`.
import type { TUI } from "@earendil-works/pi-tui";
import * as Predicate from "effect/Predicate";

export function isDialogOpen(tui: TUI): boolean {
  const focused =
    "getFocusedComponent" in tui && Predicate.isFunction(tui.getFocusedComponent) && tui.getFocusedComponent();
  return tui.hasOverlay() || (Predicate.isObject(focused) && !("getText" in focused));
}
