// Pi writes each entry of a session at once, and throws if it cannot. In a child, a disk that is full for a second
// would then end the run and lose its answer. Relies on a SessionManager writing through `_persist`.
import type { ExtensionContext, SessionManager } from "@earendil-works/pi-coding-agent";
import { appendWhole } from "../files.ts";

const RETRY_MS = 250;

/** Makes a child's session keep what it could not write, and try again. Gives the function for the last try. */
export function writePatiently(session: ExtensionContext["sessionManager"]): () => void {
  const file = session.getSessionFile();
  let unwritten = "";
  let retry: NodeJS.Timeout | undefined;
  const flush = (): void => {
    clearTimeout(retry);
    try {
      if (file && unwritten) appendWhole(file, unwritten);
      unwritten = "";
    } catch {
      retry = setTimeout(flush, RETRY_MS).unref();
    }
  };
  (session as SessionManager)._persist = (entry) => {
    unwritten += `${JSON.stringify(entry)}\n`;
    // Settings and the prompt come just before a message, and are written with it.
    const leadsUpToMessage =
      entry.type.endsWith("_change") || (entry.type === "message" && entry.message.role === "system");
    if (!leadsUpToMessage) flush();
  };
  return flush;
}
