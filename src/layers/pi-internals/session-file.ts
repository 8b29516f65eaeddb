// Two ways in which Pi would not store what must outlive it.
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionContext, SessionManager } from "@earendil-works/pi-coding-agent";
import { appendWhole } from "../files.ts";

const RETRY_MS = 250;
const LAST_TRIES = 5;

/**
 * Pi makes a session's file only with its first message, so children that a command started before then could not be
 * resumed. Relies on a SessionManager asking its `_hasConversation` whether to make the file.
 */
export function saveWithoutMessages(session: ExtensionContext["sessionManager"]): void {
  Object.assign(session, { _hasConversation: () => true });
}

/**
 * Pi throws if it cannot write an entry, so a disk that is full for a second would end a child's run and lose its
 * answer. This makes the session keep such entries and try again, and gives the function for the last tries. Relies on a
 * SessionManager writing through `_persist`.
 */
export function writePatiently(session: ExtensionContext["sessionManager"]): () => Promise<void> {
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
  return async () => {
    for (let tries = 0; unwritten && tries < LAST_TRIES; tries++) await sleep(RETRY_MS).then(flush);
  };
}
