// The moments at which the agent can be told of outcomes without a request being made for that.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { Agents } from "../services/agents.ts";
import { Notifier } from "../services/notifier.ts";
import { Supervisor } from "../services/supervisor.ts";
import { GUIDANCE } from "../services/wording/notes.ts";
import { withMessage } from "./boundary.ts";
import type { CurrentSession, Place } from "./session.ts";
import type { Steered } from "./steering.ts";

const NOTE_MESSAGE = "subagent_note";

export function carryNotes(pi: ExtensionAPI, session: CurrentSession): void {
  /** A prompt that is typed during a run gets no `before_agent_start`, so its reminder rides on `turn_end`. */
  let promptQueued = false;
  const takeNote = (remind: boolean): Promise<string | undefined> =>
    session().run(Notifier.use((notifier) => notifier.takeNote({ remind })));

  pi.on("before_agent_start", async (event) => {
    if (pi.getActiveTools().includes("subagent_spawn")) {
      const catalogue = await session().run(Agents.use((agents) => agents.catalogue));
      event.systemPromptOptions.sections.subagents = `${GUIDANCE}\n${catalogue}`.trim();
    }
    promptQueued = false;
    const content = await takeNote(event.messageType !== "custom");
    return content ? { message: { customType: NOTE_MESSAGE, content, display: false } } : undefined;
  });

  pi.on("turn_end", async (event, ctx) => {
    const goesOn = event.toolResults.length > 0 || event.context.pendingMessages.some(({ role }) => role === "user");
    if (!goesOn || event.outcome !== "completed" || ctx.signal?.aborted) return undefined;
    const content = await takeNote(promptQueued);
    promptQueued = false;
    return content ? withMessage(event, NOTE_MESSAGE, content) : undefined;
  });

  pi.on("input", ({ source, streamingBehavior }) => {
    if (source !== "extension" && streamingBehavior) promptQueued = true;
  });

  pi.on("agent_start", () => {
    session().lastRunAborted = false;
  });
  pi.on("agent_settled", ({ aborted }) => {
    session().lastRunAborted = aborted;
    session().stir();
  });
  pi.on("session_tree", () => {
    session().lastRunAborted = undefined;
    session().stir();
  });
}

/** Pi waits for a running handler before it shuts down, so a handler that waits must see the end coming. */
const processEnding = Effect.callback<void>((resume) => {
  const sources = [
    [process, "SIGTERM"],
    [process, "SIGHUP"],
    [process.stdin, "end"],
  ] as const;
  const end = (): void => resume(stopListening);
  const stopListening = Effect.sync(() => {
    for (const [source, event] of sources) source.off(event, end);
  });
  for (const [source, event] of sources) source.on(event, end);
  return stopListening;
});

/** Without a human, the end of the run is the end of Pi. So the run waits, and the agent gets one more turn. */
export function holdOpenForChildren(pi: ExtensionAPI, session: CurrentSession, steered: Steered, place: Place): void {
  pi.on("agent_before_settle", async (event, ctx) => {
    if ((place === "top" && ctx.hasUI) || event.outcome === "aborted" || event.continue) return undefined;
    // A child at its turn limit has no tools left to read results with.
    if (place !== "top" && !pi.getActiveTools().includes("subagent_result")) return undefined;
    const idle = Supervisor.use((supervisor) => supervisor.awaitIdle);
    const disturbed = Effect.raceFirst(steered(ctx), place === "in-process" ? Effect.never : processEnding);
    const lastCall = Effect.gen(function* () {
      if (!(yield* Effect.raceFirst(Effect.as(idle, true), Effect.as(disturbed, false)))) return undefined;
      return yield* (yield* Notifier).takeLastCall;
    });
    // It rejects when the session is closed under it.
    const content = await session()
      .run(lastCall)
      .catch(() => undefined);
    return content ? { ...withMessage(event, NOTE_MESSAGE, content), continue: true } : undefined;
  });
}
