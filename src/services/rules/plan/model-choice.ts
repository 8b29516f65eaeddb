import * as Result from "effect/Result";
import type { Agent } from "../../schemas/agent.ts";
import { type Refusal, refuse } from "../../schemas/errors.ts";
import type { Thinking } from "../../schemas/record.ts";
import { listSome, nearest, quote } from "../text.ts";
import { findModel, fullName, type ModelName } from "./models.ts";

interface ModelChoiceInput<M extends ModelName> {
  /** The model that the call names. */
  readonly asked: string | undefined;
  readonly askedThinking: Thinking | undefined;
  /** Whether the user made the call, rather than the parent's model. */
  readonly askedByUser: boolean;
  readonly agent: Agent | undefined;
  readonly defaultModel: string | undefined;
  readonly parent: M | undefined;
  readonly parentThinking: Thinking | undefined;
  /** The level that the user has set for a model in Pi. */
  readonly thinkingOf: (model: ModelName) => Thinking | undefined;
  /** The models that have credentials. Listing them is slow, so a child that inherits its model never does. */
  readonly available: () => ReadonlyArray<M>;
  readonly all: () => ReadonlyArray<M>;
  /** The user's `enabledModels`. Empty means no limit. */
  readonly scope: ReadonlyArray<M>;
}

interface ModelChoice<M extends ModelName> {
  readonly model: M;
  readonly thinking: Thinking;
  readonly notes: ReadonlyArray<string>;
}

function whyUnusable<M extends ModelName>(reference: string, { available, all, parent }: ModelChoiceInput<M>): string {
  const outside = findModel(reference, available(), parent).model;
  if (outside) return `The model ${fullName(outside)} is not among the user's enabled models.`;
  if (findModel(reference, available(), undefined).model)
    return `No model matches ${quote(reference)} in the geography of the parent's. Only a full id leaves that.`;
  const known = findModel(reference, all(), undefined).model;
  return known ? `The model ${fullName(known)} has no credentials.` : `Unknown model ${quote(reference)}.`;
}

/** The call wins, then the agent, then `defaultModel`, then what the parent uses now. */
export function chooseModel<M extends ModelName>(input: ModelChoiceInput<M>): Result.Result<ModelChoice<M>, Refusal> {
  const { asked, agent, parent, scope } = input;
  const reference = asked || agent?.model || input.defaultModel || "inherit";
  const inherits = /^inherit(:|$)/i.test(reference.trim());
  if (inherits && !parent) return Result.fail(refuse("The parent has no model to pass on. Name one."));

  const fromFile = !asked && !!agent?.model && !agent.modelFromSettings;
  const isLimited = scope.length > 0 && (asked ? !input.askedByUser : fromFile);
  const enabled = new Set(scope.map(fullName));
  const others = inherits ? [] : input.available().filter((model) => !isLimited || enabled.has(fullName(model)));
  const usable = parent ? [parent, ...others] : others;
  const found = findModel(reference, usable, parent);

  // Agent files travel between machines, so an alias in one is only a preference. A provider's name may be a privacy choice.
  const fallsBack = !found.model && fromFile && !reference.includes("/");
  const model = fallsBack ? parent : found.model;
  if (!model) {
    const names = [...new Set(usable.map(fullName))];
    const choices = isLimited
      ? `Choose from: ${listSome(nearest(reference, names, names.length), 20)}`
      : `Nearest usable models: ${nearest(reference, names, 5).join(", ")}`;
    return Result.fail(
      refuse(`${whyUnusable(reference, input)} ${names.length > 0 ? choices : "No model is usable"}.`),
    );
  }

  const ofCall = input.askedThinking ?? (asked ? found.thinking : undefined);
  const ofModel = parent && fullName(parent) === fullName(model) ? undefined : input.thinkingOf(model);
  const missing = isLimited ? "is not among the user's enabled models" : "is not available";
  return Result.succeed({
    model,
    thinking: ofCall ?? agent?.thinking ?? found.thinking ?? ofModel ?? input.parentThinking ?? "off",
    notes: fallsBack ? [`The agent's model ${quote(reference)} ${missing}, so it runs on ${fullName(model)}.`] : [],
  });
}
