import { type Api, InMemoryCredentialStore, type Model, type Provider } from "@earendil-works/pi-ai";
import { type ModelRegistry, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { VIRTUAL_API } from "../model-choice.ts";

/**
 * A runtime that sends every request for one model through the parent's registry. Pi does not share its own
 * runtime, and this way a child has the parent's providers, routers and credentials without holding a key.
 */
export async function bridgeModel(
  registry: ModelRegistry,
  parentModel: Model<Api>,
): Promise<{ modelRuntime: ModelRuntime; model: Model<Api> }> {
  // To the child a virtual model is an ordinary one. The parent routes it.
  const model = parentModel.api === VIRTUAL_API ? { ...parentModel, api: "subagent-bridge" } : parentModel;
  const provider: Provider = {
    id: model.provider,
    name: model.provider,
    auth: { apiKey: { name: "Parent session", resolve: async () => ({ auth: {}, source: "parent session" }) } },
    getModels: () => [model],
    stream: (_model, context, options) => registry.stream(parentModel, context, options),
    streamSimple: (_model, context, options) => registry.streamSimple(parentModel, context, options),
  };
  const modelRuntime = await ModelRuntime.create({
    credentials: new InMemoryCredentialStore(),
    modelsPath: null,
    refreshOnCreate: false,
  });
  // Registering starts a search for the credentials of every provider that Pi knows, and a child can use only this one.
  const refresh = modelRuntime.refresh.bind(modelRuntime);
  modelRuntime.refresh = (options) => refresh({ providers: [provider.id], ...options });
  modelRuntime.registerNativeProvider(provider);
  return { modelRuntime, model };
}
