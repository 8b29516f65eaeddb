import { describe, expect, it } from "vitest";
import { freshPi } from "../support/fixtures.ts";
import { call } from "../support/model.ts";
import { freshPiOn, PROVIDERS, providerNamed } from "../support/providers/catalogue.ts";
import { range } from "../support/random.ts";
import { until } from "../support/until.ts";

describe.each(["in-process", "process"])("on the %s runner", (runner) => {
  it("a rate limit that outlasts Pi's retries fails no child, is shown in the rows, and is not hammered", async () => {
    const pi = await freshPi({ subagents: { runner } });
    let limited = true;
    const refusals = () => pi.model.requests.filter(({ refused }) => refused);
    const prompt = pi.model.on("Work", (request) => {
      request.refused = limited;
      return limited ? { status: 429, headers: { "retry-after": "1" } } : "Done.";
    });
    const { accepted } = await pi.tool("subagent_batch", { subagents: range(6).map(() => ({ prompt })) });
    await expect
      .poll(async () => (await pi.tool("subagent_status", { id: "sa-1" })).lastEvent)
      .toMatch(/^rate limited, next try in 1 s: .*scripted 429/);
    await until(() => refusals().length > 3 * 4);
    expect((await pi.tool("subagent_list")).subagents.filter(({ state }) => state === "queued")).toHaveLength(3);
    expect((await pi.tool("subagent_cancel", { id: "sa-2" })).state).toBe("cancelled");
    limited = false;
    const { results } = await pi.tool("subagent_wait", { ids: accepted.map(({ id }) => id) });
    expect(results.filter(({ state }) => state === "completed")).toHaveLength(5);
    // At most three requests can be under way when a hold begins, and each hold lasts a second.
    const times = refusals().map(({ at }) => at);
    expect(times.length).toBeLessThanOrEqual(4 * (1 + Math.ceil((times.at(-1) - times[0]) / 1000)));
  });
});

it("a spent quota fails at once, and the work goes on with another model", async () => {
  const pi = await freshPi();
  const task = pi.model.on("Work", ({ body }) =>
    body.model === "main" ? { status: 429, text: "insufficient_quota" } : "Done elsewhere.",
  );
  expect(await pi.run(task)).toMatchObject({ state: "failed", error: expect.stringContaining("insufficient_quota") });
  expect(pi.model.requestsFor(task)).toHaveLength(1);
  const { id } = await pi.tool("subagent_send", { id: "sa-1", model: "other" });
  expect(await pi.ended(id)).toMatchObject({
    status: { model: "scripted/other" },
    outcome: { result: "Done elsewhere." },
  });
  expect(await pi.run(task)).toMatchObject({ id: "sa-3", state: "failed" });
  await pi.command("/subagent-resume --model other 3");
  expect((await pi.ended("sa-4")).event).toBe("completed");
});

/** Limits for each minute, in words that Pi takes for a spent quota: Groq's, and Vertex's. */
const MINUTE_LIMITS = {
  "openai-completions":
    "Rate limit reached on tokens per minute (TPM). Upgrade at https://console.groq.com/settings/billing",
  google: "Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_base_model",
};

it.each(PROVIDERS)("a limit, an overload and a dropped connection are waited out on $name", async (provider) => {
  // Without Pi's own retries, only ours can get the answer.
  const pi = await freshPiOn(provider, { settings: { retry: { enabled: false } } });
  const headers = { "retry-after": "0" };
  const setbacks = [
    { drops: true },
    { status: 429, headers, text: MINUTE_LIMITS[provider.name] },
    { status: 529, headers },
  ];
  const subagents = setbacks.map((step, at) => ({ prompt: pi.model.on(`Work ${at}`, step, "Done.") }));
  const { results } = await pi.tool("subagent_batch", { subagents, wait: true });
  expect(results.map(({ result, error }) => result ?? error)).toEqual(["Done.", "Done.", "Done."]);
});

it("a hold binds one model, shows in a child that starts during it, and giving up is an interruption", async () => {
  const pi = await freshPi({ settings: { retry: { baseDelayMs: 0 } } });
  const busy = (seconds) => ({ status: 503, text: "Back soon", headers: { "retry-after": String(seconds) } });
  const lastEvent = async (id) => (await pi.tool("subagent_status", { id })).lastEvent;
  const held = await pi.spawn(pi.model.on("Held", busy(300)));
  await expect.poll(() => lastEvent(held)).toMatch(/^unavailable, next try in \d+ s: .*Back soon/);
  const late = await pi.spawn("Late");
  await expect.poll(() => lastEvent(late)).toContain("Back soon");

  const task = pi.model.on("Elsewhere", busy(3600), "Done.");
  expect(await pi.run(task, { model: "other" })).toMatchObject({ state: "failed", stopReason: "unavailable" });
  await expect.poll(() => pi.notifications().join()).toMatch(/Back soon.*1 subagent was interrupted/s);
  await pi.command("/subagent-resume");
  expect((await pi.ended("sa-4")).outcome.result).toBe("Done.");
  expect(["Late", task].map((prompt) => pi.model.requestsFor(prompt).length)).toEqual([0, 2]);
});

it("a wake whose turn failed comes again", async () => {
  const pi = await freshPi({ settings: { retry: { enabled: false } } });
  const wakes = () => pi.model.parentRequests().filter(({ last }) => last.includes("This turn was started"));
  pi.model.on("Go", call("subagent_spawn", { prompt: "Work", wake: true }), ({ last }) =>
    last.includes("This turn was started") && wakes().length === 1 ? { drops: true } : "OK.",
  );
  await pi.say("Go");
  await until(() => wakes().length === 2);
  expect(wakes()[1].last).toContain("sa-1");
});

it("Anthropic's limits on spending fail at once, in its own words", async () => {
  const pi = await freshPiOn(providerNamed("anthropic"));
  for (const step of [
    { text: "You have reached your API usage limits.", code: "enforced_spend_limit_reached" },
    { text: "Extra usage is required for long context requests." },
  ]) {
    const task = pi.model.on(`Meet ${step.text}`, { status: 429, ...step });
    expect(await pi.run(task)).toMatchObject({ stopReason: "error", error: expect.stringContaining(step.text) });
    expect(pi.model.requestsFor(task)).toHaveLength(1);
    await expect.poll(() => pi.notifications().join()).toContain(`429 ${step.text}`);
  }
});

it.each([
  [400, "messages.429.content.0: unexpected tool_use_id"],
  [429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 51000."],
])("a %i that waiting cannot lift fails at once", async (status, text) => {
  const pi = await freshPi({ settings: { retry: { enabled: false } } });
  const task = pi.model.on("Work", { status, text });
  expect(await pi.run(task)).toMatchObject({ state: "failed", error: expect.stringContaining(text) });
  expect(pi.model.requestsFor(task)).toHaveLength(1);
});
