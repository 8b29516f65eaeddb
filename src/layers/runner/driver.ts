// What the two runners share: following one Pi run, from its events to its outcome.
import type { AgentSessionEvent, JsonAgentSessionEvent } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Queue from "effect/Queue";
import * as Semaphore from "effect/Semaphore";
import { field } from "../../services/rules/field.ts";
import { RunTally } from "../../services/rules/outcome.ts";
import { clip, oneLine } from "../../services/rules/text.ts";
import type { Child, Observer } from "../../services/runner.ts";
import { ChildError } from "../../services/schemas/errors.ts";
import type { Plan } from "../../services/schemas/plan.ts";
import { addUsage, NO_USAGE, type Outcome } from "../../services/schemas/record.ts";
import { steeringText } from "../../services/wording/child.ts";

export type PiEvent = AgentSessionEvent | JsonAgentSessionEvent;

/** A Pi session, in this process or another. */
export interface Link {
  /** Fails when the session dies. */
  readonly events: Queue.Dequeue<PiEvent, ChildError>;
  /** Gives what Pi did with the prompt: `started`, `queued` or `handled`. */
  prompt(text: string): Effect.Effect<unknown, ChildError>;
  /** Only queues. It never starts a run. */
  steer(text: string): Effect.Effect<unknown, ChildError>;
  /** Takes back the steering messages that no turn has picked up. */
  readonly takeQueued: Effect.Effect<ReadonlyArray<string>, ChildError>;
}

/** Pi runs a text that starts with a slash as a command or template, and RPC has no way to turn that off. */
const asText = (text: string): string => (text.startsWith("/") ? `\n${text}` : text);

function describeCall(name: string, args: unknown): string {
  const subject = ["command", "pattern", "path", "query", "url", "id"]
    .map((key) => field(args, key))
    .find(Predicate.isString);
  return clip(oneLine(`${name} ${subject?.slice(0, 200) ?? ""}`), 100);
}

export function drive(link: Link, plan: Plan, observer: Observer): Child {
  const tally = new RunTally(plan.brief);
  // Steering and ending take turns, so a message is either picked up by this run or handed back.
  const gate = Semaphore.makeUnsafe(1);
  let steered = false;
  let over = false;
  let usage = NO_USAGE;
  let activity = "";

  const doing = (lastEvent: string): Effect.Effect<void> => {
    if (lastEvent === activity) return Effect.void;
    activity = lastEvent;
    return observer.progress({ lastEvent });
  };

  const spend = (spender: object | undefined): Effect.Effect<void> => {
    if (!spender || !("usage" in spender)) return Effect.void;
    usage = addUsage(usage, spender.usage);
    return observer.progress({ usage });
  };

  function report(event: PiEvent): Effect.Effect<void> {
    switch (event.type) {
      case "message_update": {
        const update = event.assistantMessageEvent;
        if (update.type !== "text_delta" && update.type !== "thinking_delta") return Effect.void;
        const kind = update.type === "text_delta" ? "text" : "thinking";
        observer.show({ type: "delta", kind, text: update.delta });
        return doing(kind === "text" ? "writing" : "thinking");
      }
      case "message_end":
        tally.add(event.message);
        observer.show({ type: "message", message: event.message });
        return spend(event.message);
      case "tool_execution_start":
        return doing(describeCall(event.toolName, event.args));
      case "tool_execution_update":
        observer.show({ type: "toolOutput", callId: event.toolCallId, output: event.partialResult });
        return Effect.void;
      case "auto_retry_start":
        return doing(`retrying (${event.attempt} of ${event.maxAttempts})`);
      case "compaction_start":
        return doing("compacting");
      case "compaction_end":
        return spend(event.result);
      case "entry_appended": {
        const { entry } = event;
        if (entry.type === "custom_message")
          observer.show({
            type: "message",
            message: { ...entry, role: "custom", timestamp: Date.parse(entry.timestamp) },
          });
        return spend(entry);
      }
      default:
        return Effect.void;
    }
  }

  const prompt = (text: string): Effect.Effect<void, ChildError> =>
    Effect.flatMap(link.prompt(asText(text)), (disposition) =>
      disposition === "handled"
        ? new ChildError({ message: "One of its extensions took the task, so no run started." })
        : Effect.void,
    );

  /** A message that came after the last turn starts one more. */
  const settle: Effect.Effect<Outcome | undefined, ChildError> = gate.withPermit(
    Effect.gen(function* () {
      const late = steered ? yield* link.takeQueued : [];
      over = late.length === 0;
      if (over) return tally.outcome();
      yield* prompt(late.join("\n\n"));
      return undefined;
    }),
  );

  return {
    prompt,
    steer: (text) =>
      gate.withPermit(
        Effect.suspend(() => {
          steered = true;
          return over ? Effect.succeed(false) : Effect.isSuccess(link.steer(steeringText(text)));
        }),
      ),
    outcome: Effect.gen(function* () {
      for (;;) {
        for (const event of yield* Queue.takeAll(link.events)) {
          yield* report(event);
          const outcome =
            event.type === "agent_settled"
              ? yield* settle
              : event.type === "turn_end" && tally.overrun(usage.cost.total);
          if (outcome) return outcome;
        }
      }
    }),
  };
}

/** Without an MCP tool in its list Pi would keep them all callable from codemode. */
export const excludedTools = ({ facts }: Plan): string[] =>
  facts.activeTools.some((tool) => tool.startsWith("mcp__")) ? [] : ["mcp__*"];

/** This package registers it in a child once it has read its brief and set its guards. */
export const READY_COMMAND = "subagent-child-ready";

export const requireReady = (commands: ReadonlyArray<{ readonly name: string }>): Effect.Effect<void, ChildError> =>
  commands.some(({ name }) => name === READY_COMMAND)
    ? Effect.void
    : Effect.fail(
        new ChildError({ message: "This package did not start inside it, so its limits could not be enforced." }),
      );
