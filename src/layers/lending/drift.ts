// Notices when a running extension has come to know something that a child's own instance of it may not, and whether
// the user or the conversation taught it.

import { isDeepStrictEqual } from "node:util";
import type { AgentSession, Extension } from "@earendil-works/pi-coding-agent";
import { textHooksOf } from "../pi/internals/text-hooks.ts";
import { askedAtStart, watchUser } from "../pi/internals/user-actions.ts";
import { type Memory, memoryOf } from "../system/hook-memory.ts";
import { isOfExtension } from "../system/stored-entries.ts";
import { isPruner, lentExtensions } from "./extensions.ts";

type Teacher = "user" | "conversation";

interface Watched {
  /** As it was last read. Once it cannot be read, it may have changed at any time. */
  memory: Memory | undefined;
  readonly taughtBy: Set<Teacher>;
  /** The user, from a command until a run starts after it, so that work which it leaves to finish counts too. */
  teacher: Teacher;
  /** Its commands, shortcuts and dialogs that have not ended. */
  readonly underWay: Set<object>;
}

/** By path and for the whole process, because children go on through a reload. */
const watched = new Map<string, Watched>();

const read = (session: AgentSession, extension: Extension): Memory | undefined =>
  memoryOf(textHooksOf(extension), () => session.sessionManager.getEntries().filter(isOfExtension).length);

const stateOf = (session: AgentSession, extension: Extension): Watched =>
  watched.getOrInsertComputed(extension.path, () => ({
    memory: read(session, extension),
    taughtBy: new Set(),
    teacher: "conversation",
    underWay: new Set(),
  }));

/** Puts any change since the last look down to `teacher`. */
function look(session: AgentSession, extension: Extension, teacher?: Teacher): Watched {
  const state = stateOf(session, extension);
  const now = state.memory && read(session, extension);
  if (!(now && isDeepStrictEqual(now.values, state.memory?.values))) state.taughtBy.add(teacher ?? state.teacher);
  state.memory = now;
  return state;
}

export function watchExtensions(session: AgentSession): void {
  const extensions = (): Extension[] => lentExtensions(session, []);

  let runs = 0;

  function beforeRun(): void {
    runs++;
    for (const extension of extensions()) {
      const state = stateOf(session, extension);
      if (state.teacher === "user" && look(session, extension).underWay.size === 0) state.teacher = "conversation";
    }
  }

  // A reload or a new session ends whatever the user had begun.
  for (const state of watched.values()) {
    state.teacher = "conversation";
    state.underWay.clear();
  }
  watchUser(session, {
    beforeRun,
    during(path, action) {
      const all = extensions().map((extension) => [extension, stateOf(session, extension)] as const);
      const [, state] = all.find(([extension]) => extension.path === path) ?? [];
      if (!state) return Promise.try(action);
      // It may teach another extension, through Pi's event bus.
      const affected = all.filter(([, other]) => other === state || other.memory);
      for (const [extension] of affected) look(session, extension);
      if (session.isStreaming) state.taughtBy.add("conversation");
      state.teacher = "user";
      state.underWay.add(action);
      const runsBefore = runs;
      return Promise.try(action).finally(() => {
        state.underWay.delete(action);
        // It may have had Pi reload, which makes new extensions and empties their memory.
        const isAffected = (extension: Extension): boolean =>
          runs === runsBefore && affected.some(([one, { memory }]) => one === extension && memory);
        for (const extension of extensions())
          if (extension.path === path || isAffected(extension)) look(session, extension, "user");
      });
    },
    async duringInput(text, hooks) {
      beforeRun();
      const listeners = extensions().filter(({ handlers }) => handlers.has("input"));
      for (const extension of listeners) look(session, extension);
      const result = await hooks();
      // An extension that keeps some of a prompt from the agent has taken it as a command, or as a secret.
      const isKept = result.action === "handled" || (result.action === "transform" && !result.text.includes(text));
      if (isKept) for (const extension of listeners) look(session, extension, "user");
      return result;
    },
  });
}

/** The memory of an extension whose hooks only read, and so can be tried on a child's text. */
export function tryableMemory(session: AgentSession, extension: Extension): Memory | undefined {
  const state = stateOf(session, extension);
  if (state.teacher === "user" && !state.taughtBy.has("user")) look(session, extension);
  // A pruner's hook may only read, but what it reads is about the parent's conversation.
  return state.memory?.onlyReads && !isPruner(extension) ? state.memory : undefined;
}

export const isTaughtByUser = ({ path }: Extension): boolean =>
  askedAtStart.has(path) || watched.get(path)?.taughtBy.has("user") === true;

/** Looks again, which takes a few milliseconds. */
export const teachersOf = (session: AgentSession, extension: Extension): ReadonlySet<Teacher> =>
  look(session, extension).taughtBy;
