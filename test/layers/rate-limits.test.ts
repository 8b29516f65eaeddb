import { describe, expect, it } from "@effect/vitest";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import { RateLimitsLive } from "../../src/layers/rate-limits.ts";
import { RateLimits } from "../../src/services/rate-limits.ts";
import { rateLimitOf } from "../../src/services/rules/rate-limit.ts";
import { pass } from "../support/core.ts";
import { freshPi } from "../support/fixtures.ts";
import { freshPiOn, PROVIDERS } from "../support/providers/catalogue.ts";
import { range } from "../support/random.ts";
import { until } from "../support/until.ts";

/** The times at which a child gets to ask a provider that always refuses, until it gives up. */
const triesUntilGivingUp = (retryAfterMs) =>
  Effect.gen(function* () {
    const limits = yield* RateLimits;
    const times = [];
    const asking = yield* Effect.forkChild(
      Effect.gen(function* () {
        do {
          yield* limits.awaitClear("a", () => Effect.void);
          times.push((yield* Clock.currentTimeMillis) / 1000);
        } while (yield* limits.limited("a", retryAfterMs));
      }),
    );
    yield* Effect.andThen(pass(), pass("1 hour"));
    yield* Fiber.join(asking);
    return times;
  }).pipe(Effect.provide(RateLimitsLive));

it.effect.each([
  [undefined, [0, 2, 6, 14, 30, 62, 122, 182, 242, 302, 362, 422, 482, 542]],
  [200_000, [0, 200, 400, 600]],
  [3_600_000, [0]],
])(
  "with a Retry-After of %s ms, a child asks at these seconds and gives up after ten minutes",
  ([retryAfterMs, times]) => Effect.map(triesUntilGivingUp(retryAfterMs), (tries) => expect(tries).toEqual(times)),
);

it.effect("a hold is shared by one provider's children, and requests already under way do not lengthen it", () =>
  Effect.gen(function* () {
    const limits = yield* RateLimits;
    const holds = [];
    for (const _ of range(8)) yield* limits.limited("a", undefined);
    const clear = (provider) =>
      limits.awaitClear(provider, (until) => Effect.sync(() => holds.push([provider, until])));
    yield* clear("b");
    const waiting = yield* Effect.forkChild(clear("a"));
    yield* Effect.andThen(pass(), pass(2000));
    yield* Fiber.join(waiting);
    expect(holds).toEqual([["a", 2000]]);
  }).pipe(Effect.provide(RateLimitsLive)),
);

it.each([
  ["429 Too many requests", { "retry-after": "30" }, { retryAfterMs: 30_000 }],
  ["429 Too many requests", { "retry-after": "Thu, 01 Jan 1970 00:00:07 GMT" }, { retryAfterMs: 7000 }],
  ["429 Slow down", { "retry-after-ms": "250", "retry-after": "1" }, { retryAfterMs: 250 }],
  ["Throttling error: Too many tokens", undefined, { retryAfterMs: undefined }],
  ['429 You exceeded your current quota, check your billing. "retryDelay": "12s"', undefined, { retryAfterMs: 12_000 }],
  ['429 Quota GenerateRequestsPerDay exceeded. "retryDelay": "12s"', undefined, undefined],
  ["429 insufficient_quota", { "retry-after": "30" }, undefined],
  ["You have hit your ChatGPT usage limit (plus plan). Try again in ~90 min.", {}, undefined],
  ["You have hit your ChatGPT usage limit.", {}, { retryAfterMs: undefined }],
  ["500 Internal error", undefined, undefined],
])("the error %j with the headers %j is the rate limit %j", (errorMessage, headers, limit) => {
  expect(rateLimitOf({ stopReason: "error", errorMessage }, headers && { status: 429, headers }, 0)).toEqual(limit);
});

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
      .toMatch(/^rate limited by scripted/);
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

it.each(PROVIDERS)("a rate limit is waited out on $name", async (provider) => {
  // Without Pi's own retries, only ours can get the answer.
  const pi = await freshPiOn(provider, { settings: { retry: { enabled: false } } });
  const task = pi.model.on("Work", { status: 429, headers: { "retry-after": "0" } }, "Done.");
  expect(await pi.run(task)).toMatchObject({ state: "completed", turns: 1 });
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
