import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type { Brief } from "../schemas/plan.ts";
import type { Failure, Outcome } from "../schemas/record.ts";
import { type Message, replyText } from "../schemas/transcript.ts";
import { clip } from "./text.ts";

export const SUBMIT_TOOL = "submit_result";
const MOST_REJECTED_SUBMISSIONS = 10;

export const failure = (state: Failure["state"], stopReason: Failure["stopReason"], error: string): Failure => ({
  state,
  stopReason,
  error: clip(error, 2000),
});

const isJson = Schema.is(Schema.Json);

/** Reads the messages of one run, and says how it ended. */
export class RunTally {
  private turns = 0;
  private rejected = 0;
  private last: Extract<Message, { role: "assistant" }> | undefined;
  private submitted: { readonly value: Schema.Json } | undefined;
  private readonly brief: Brief;

  constructor(brief: Brief) {
    this.brief = brief;
  }

  add(message: Message): void {
    if (message.role === "assistant") {
      this.last = message;
      if (message.stopReason !== "error") this.turns++;
    } else if (message.role === "toolResult" && message.toolName === SUBMIT_TOOL && this.brief.options.outputSchema) {
      const { details, isError } = message;
      if (!isError && Predicate.hasProperty(details, "value") && isJson(details.value))
        this.submitted = { value: details.value };
      else this.rejected++;
    }
  }

  /** At the end of a turn: the outcome, if the child wants to go on and must not. */
  overrun(cost: number): Outcome | undefined {
    const { maxCostUsd } = this.brief;
    if (!this.callsTools) return undefined;
    if (this.pastTurnLimit) return this.outcome();
    if (this.rejected >= MOST_REJECTED_SUBMISSIONS) {
      return this.submitted
        ? this.outcome()
        : failure("failed", "error", `${this.rejected} results in a row did not match outputSchema.`);
    }
    if (maxCostUsd === null || cost < maxCostUsd) return undefined;
    return this.submitted
      ? this.outcome()
      : failure("failed", "budget", `It spent $${cost.toFixed(4)}, and maxCostUsd is $${maxCostUsd}.`);
  }

  outcome(): Outcome {
    const { last, submitted, pastTurnLimit } = this;
    const stopReason = pastTurnLimit ? "max_turns" : "stop";
    if (submitted) return { state: "completed", stopReason, result: JSON.stringify(submitted.value), ...submitted };
    if (!last) return failure("failed", "empty", "The run ended without a reply from the model.");
    if (last.stopReason === "error" || last.stopReason === "aborted") {
      return failure("failed", "error", last.errorMessage || `The model's request ended as "${last.stopReason}".`);
    }
    if (last.stopReason === "length")
      return failure("failed", "length", "The answer was cut off at the model's output limit.");
    const result = replyText(last);
    if (last.stopReason === "stop" && !this.callsTools && result.trim() && !this.brief.options.outputSchema) {
      return { state: "completed", stopReason, result };
    }
    const missing = this.brief.options.outputSchema ? `a valid call to ${SUBMIT_TOOL}` : "an answer";
    return pastTurnLimit
      ? failure("failed", "max_turns", `It used its ${this.brief.maxTurns} turns and one more without ${missing}.`)
      : failure("failed", "empty", `The run ended without ${missing}.`);
  }

  /** Pi goes on after tool calls whatever stop reason came with them, unless the request failed. */
  private get callsTools(): boolean {
    const { stopReason = "error", content = [] } = this.last ?? {};
    return stopReason !== "error" && stopReason !== "aborted" && content.some(({ type }) => type === "toolCall");
  }

  private get pastTurnLimit(): boolean {
    return this.brief.maxTurns !== null && this.turns > this.brief.maxTurns;
  }
}
