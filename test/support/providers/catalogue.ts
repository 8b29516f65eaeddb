// Entries of Pi's real catalogue, pointed at the scripted model. Only the address and the key are ours.
import { onTestFinished } from "vitest";
import { makeHome } from "../home.ts";
import { startPi } from "../pi.ts";

const CODEX_CLAIMS = { "https://api.openai.com/auth": { chatgpt_account_id: "scripted" } };

export const PROVIDERS = [
  { name: "openai-completions", id: "scripted", model: "main" },
  // Pi uses server-side threads only when the address contains Anthropic's host name.
  { name: "anthropic", id: "anthropic", model: "claude-opus-5-5", path: "/api.anthropic.com" },
  // This entry changes no tools in place, and does not ask to drop stale thinking.
  { name: "gateway", id: "vercel-ai-gateway", model: "anthropic/claude-opus-5.5", path: "" },
  { name: "openai-responses", id: "openai", model: "gpt-6.1-sol", path: "/v1", apiKey: "sk-none" },
  {
    name: "codex",
    id: "openai-codex",
    model: "gpt-6.1-sol",
    path: "",
    apiKey: `x.${btoa(JSON.stringify(CODEX_CLAIMS))}.x`,
  },
  { name: "google", id: "google", model: "gemini-3.8-flash", path: "/v1beta" },
  { name: "bedrock", id: "amazon-bedrock", model: "us.anthropic.claude-opus-5-5", path: "" },
];

export const providerNamed = (wanted) => PROVIDERS.find(({ name }) => name === wanted);

/** A home whose default model is the provider's, with thinking on. The `scripted` models are still there. */
export async function makeHomeOn({ id, model, path, apiKey = "none" }, options = {}) {
  const defaults = { defaultProvider: id, defaultModel: model, defaultThinkingLevel: "medium", transport: "sse" };
  const home = await makeHome({ ...options, settings: { ...defaults, ...options.settings } });
  const { providers } = JSON.parse(home.read("agent/models.json"));
  providers[id] ??= { baseUrl: new URL(home.model.url).origin + path, apiKey };
  home.write("agent/models.json", { providers });
  Object.assign(home.env, {
    AWS_BEDROCK_FORCE_HTTP1: "1",
    AWS_BEDROCK_SKIP_AUTH: "1",
    AWS_EC2_METADATA_DISABLED: "true",
  });
  return home;
}

/** A Pi on this provider that is cleared away when the running test ends. */
export async function freshPiOn(provider, options, args) {
  const home = await makeHomeOn(provider, options);
  onTestFinished(home.close);
  return startPi(home, args);
}
