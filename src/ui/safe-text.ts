import { stripTerminalSequences } from "@earendil-works/pi-tui";

/** Control characters but for tab and line feed, and the marks that reorder a line. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Untrusted text as it may reach the terminal. Pi's helper leaves some sequences, so no escape is left after it. */
export const safeText = (text: string): string =>
  stripTerminalSequences(text)
    .replace(/\r\n?|[\u2028\u2029]/g, "\n")
    .replace(UNSAFE, "")
    .replaceAll("\t", "   ");

export const safeLine = (text: string): string => safeText(text).replace(/\s+/g, " ").trim();

/** A copy of a JSON value with every string and key made safe. */
export function safeDeep<A>(value: A): A {
  if (typeof value === "string") return safeText(value) as A;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(safeDeep) as A;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [safeText(key), safeDeep(inner)])) as A;
}

const CONTROL_PICTURES = 0x2400;

/** For a diff, where a control code is part of what is being reviewed. It is shown as a sign instead of dropped. */
export const visibleControls = (text: string): string =>
  text
    .replace(UNSAFE, (code) => (code < " " ? String.fromCharCode(CONTROL_PICTURES + code.charCodeAt(0)) : "\ufffd"))
    .replace(/[\u2028\u2029]/g, "\ufffd")
    .replaceAll("\t", "   ");
