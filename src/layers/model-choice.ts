import { type Api, clampThinkingLevel, type Model } from "@earendil-works/pi-ai";
import * as Effect from "effect/Effect";
import { findModel, fullName } from "../services/rules/models.ts";
import { nearest, quote } from "../services/rules/text.ts";
import type { Agent } from "../services/schemas/agent.ts";
import { type Refusal, refuse } from "../services/schemas/errors.ts";
import type { RunnerKind, Thinking } from "../services/schemas/record.ts";
import type { SpawnRequest } from "../services/schemas/request.ts";
import type { Models } from "./pi.ts";

export const VIRTUAL_API = "pi-virtual";

interface ModelChoice {
  readonly model: Model<Api>;
  readonly thinking: Thinking;
  readonly notes: ReadonlyArray<string>;
}

/** The call wins, then the agent file, then `defaultModel`, then what the parent uses now. */
export const chooseModel = Effect.fnUntraced(function* (
  ctx: Models & { readonly thinkingLevel: Thinking | undefined },
  request: SpawnRequest,
  agent: Agent | undefined,
  defaultModel: string | undefined,
): Effect.fn.Return<ModelChoice, Refusal> {
  const parent: Model<Api> | undefined = ctx.model;
  const reference = request.model || agent?.model || defaultModel || "inherit";
  const usable = [...(parent ? [parent] : []), ...(reference === "inherit" ? [] : ctx.modelRegistry.getAvailable())];
  const found = findModel(reference, usable, parent);
  // Agent files travel between machines, so an alias in one is only a wish. A provider's name may be a privacy choice.
  const fallsBack = !found.model && !request.model && agent?.model !== undefined && !reference.includes("/");
  const model = fallsBack ? parent : found.model;
  if (!model) {
    const known = findModel(reference, ctx.modelRegistry.getAll(), undefined).model;
    const cause = known ? `The model ${fullName(known)} has no credentials.` : `Unknown model ${quote(reference)}.`;
    const near = nearest(reference, [...new Set(usable.map(fullName))], 5);
    return yield* refuse(`${cause} Nearest usable models: ${near.join(", ") || "none"}.`);
  }
  const [fromCall, fromFile] = request.model ? [found.thinking, undefined] : [undefined, found.thinking];
  const thinking = request.thinking ?? fromCall ?? agent?.thinking ?? fromFile ?? ctx.thinkingLevel ?? "off";
  return {
    model,
    thinking: clampThinkingLevel(model, thinking),
    notes: fallsBack
      ? [`The agent's model ${quote(reference)} is not available, so it runs on ${fullName(model)}.`]
      : [],
  };
});

export function chooseRunner(
  { modelRegistry }: Models,
  model: Model<Api>,
  setting: RunnerKind | "auto",
  child: { readonly onlyReads: boolean; readonly loadsExtensions: boolean },
): Effect.Effect<RunnerKind, Refusal> {
  const keyIsParents = modelRegistry.getProviderAuthStatus(model.provider).source === "runtime";
  const fromExtension = model.api === VIRTUAL_API || modelRegistry.getRegisteredProviderIds().includes(model.provider);
  const isListed = modelRegistry.find(model.provider, model.id) !== undefined;
  if (setting === "auto") {
    const onlyParentReaches = keyIsParents || fromExtension || !isListed;
    return Effect.succeed(onlyParentReaches || (child.onlyReads && !child.loadsExtensions) ? "in-process" : "process");
  }
  if (setting === "process" && (keyIsParents || (fromExtension && !child.loadsExtensions))) {
    const [source, fix] = keyIsParents
      ? ["--api-key", ""]
      : ["an extension", ', or name that extension in "extensions"'];
    return Effect.fail(
      refuse(
        `A separate process cannot reach ${fullName(model)}, which depends on ${source}. Set "runner" to "auto"${fix}.`,
      ),
    );
  }
  return Effect.succeed(setting);
}
