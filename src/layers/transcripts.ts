import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  buildSessionContext,
  CURRENT_SESSION_VERSION,
  parseSessionEntries,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { ChildError, messageOf, type Refusal, refuse } from "../services/schemas/errors.ts";
import { BRIEF_ENTRY, Brief, type Plan, workingFolder } from "../services/schemas/plan.ts";
import { addUsage, NO_USAGE, type Subagent } from "../services/schemas/record.ts";
import { type Message, Transcript } from "../services/schemas/transcript.ts";
import { type StoredTranscript, Transcripts } from "../services/transcripts.ts";

const isBrief = Schema.is(Brief);

/** The brief in a child's session, and its place. What comes after it is the child's own. */
export function findBrief(
  entries: ReadonlyArray<SessionEntry>,
): { readonly brief: Brief; readonly at: number } | undefined {
  const at = entries.findIndex((entry) => entry.type === "custom" && entry.customType === BRIEF_ENTRY);
  const entry = entries[at];
  return entry?.type === "custom" && isBrief(entry.data) ? { brief: entry.data, at } : undefined;
}

function sessionFile(plan: Plan): string {
  const timestamp = new Date().toISOString();
  const header = {
    type: "session",
    version: CURRENT_SESSION_VERSION,
    id: randomUUID(),
    timestamp,
    cwd: workingFolder(plan),
  };
  const bodies = [
    { type: "thinking_level_change", thinkingLevel: plan.facts.thinking },
    ...plan.history.map((message) => ({ type: "message", message })),
    { type: "custom", customType: BRIEF_ENTRY, data: plan.brief },
  ];
  const idOf = (index: number): string => index.toString(16).padStart(8, "0");
  const entries = bodies.map((body, index) => ({
    ...body,
    id: idOf(index),
    parentId: index > 0 ? idOf(index - 1) : null,
    timestamp,
  }));
  return [header, ...entries].map((entry) => `${JSON.stringify(entry)}\n`).join("");
}

function readSessionFile(path: string): StoredTranscript {
  if (!existsSync(path)) throw new Error(`${path} is missing`);
  const entries = parseSessionEntries(readFileSync(path, "utf8")).filter((entry) => entry.type !== "session");
  const found = findBrief(entries);
  if (!found) throw new Error(`${path} is damaged`);
  const messagesOf = (part: SessionEntry[]): Message[] => part.flatMap((entry) => sessionEntryToContextMessages(entry));
  const inherited = messagesOf(entries.slice(0, found.at));
  const own = entries.slice(found.at);
  return {
    brief: found.brief,
    transcript: new Transcript([...inherited, ...messagesOf(own)], inherited.length),
    usage: own
      .map((entry) => (entry.type === "message" ? entry.message : entry))
      .reduce((sum, spender) => ("usage" in spender ? addUsage(sum, spender.usage) : sum), NO_USAGE),
    context: () => buildSessionContext(entries).messages,
  };
}

/** `folder` is asked for only when a child needs it. */
export const transcriptsLayer = (folder: () => string): Layer.Layer<Transcripts> =>
  Layer.sync(Transcripts, () => {
    const live = new Map<string, Transcript>();

    const read = (record: Subagent): Effect.Effect<StoredTranscript, Refusal> =>
      Effect.try({
        try: () => readSessionFile(record.childSession),
        catch: (error) =>
          refuse(
            `${record.id} has no transcript: ${record.startedAt === null ? "it never started" : messageOf(error)}.`,
          ),
      });

    return Transcripts.of({
      newPath: Effect.sync(() => join(folder(), `${randomUUID()}.jsonl`)),
      follow: ({ facts, history, task }) =>
        Effect.acquireRelease(
          Effect.sync(() => {
            const transcript = new Transcript(history, history.length, task);
            live.set(facts.childSession, transcript);
            return transcript;
          }),
          () => Effect.sync(() => live.delete(facts.childSession)),
        ),
      create: (plan) =>
        Effect.try({
          try: () => {
            mkdirSync(dirname(plan.facts.childSession), { recursive: true, mode: 0o700 });
            writeFileSync(plan.facts.childSession, sessionFile(plan), { mode: 0o600, flag: "wx" });
          },
          catch: (error) => new ChildError({ message: `Its transcript could not be written: ${messageOf(error)}` }),
        }),
      read,
      view: (record) =>
        Effect.suspend(() => {
          const transcript = live.get(record.childSession);
          return transcript ? Effect.succeed(transcript) : Effect.map(read(record), (stored) => stored.transcript);
        }),
    });
  });
