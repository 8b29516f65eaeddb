// The hooks inside a child, on a fake link. Pi goes on after a hook that throws, so each must fail closed by itself.
import { execFileSync } from "node:child_process";
import { expect, it, vi } from "vitest";
import { guardCalls } from "../../src/extension/child/guards.ts";
import { NO_INSTANCES } from "../../src/extension/child/instances.ts";
import { shapeRequests } from "../../src/extension/child/requests.ts";
import { SAFE_BASH } from "../../src/services/shell/limit.ts";
import { REFUSALS } from "../../src/services/wording/child.ts";

const gone = () => Promise.reject(new Error("The other Pi is gone."));

function child(config = {}, overrides = {}, isLastTurn = false) {
  const hooks = new Map();
  const pi = { on: (name, hook) => hooks.set(name, hook) };
  const link = {
    guardCall: async ({ input }) => ({ input }),
    checkResult: async () => undefined,
    checkContext: async () => undefined,
    ...overrides,
  };
  const whole = { shell: null, writeBoundary: null, prefix: "own", createdAt: 0, ...config };
  const instances = { ...NO_INSTANCES, ...overrides };
  guardCalls(pi, whole, link, instances, () => isLastTurn);
  shapeRequests(pi, whole, link, instances, () => false);
  const ctx = { cwd: process.cwd(), abort: vi.fn() };
  return { ctx, emit: (name, event) => hooks.get(name)(event, ctx) };
}

it("a command that passes safe bash runs hardened, so that configuration cannot make it run a program", async () => {
  const event = { toolName: "bash", input: { command: 'echo "[$RIPGREP_CONFIG_PATH]"' } };
  expect(await child({ shell: SAFE_BASH }).emit("tool_call", event)).toBeUndefined();
  const env = { PATH: process.env.PATH, RIPGREP_CONFIG_PATH: "runs-a-program" };
  expect(execFileSync("bash", ["--norc", "-c", event.input.command], { env, encoding: "utf8" })).toBe("[]\n");
});

it("an MCP tool that the child was not given runs for its instance's proxy, and not for a script", async () => {
  const { emit } = child({ tools: ["mcp", "codemode"] }, { running: new Set(["proxy"]) });
  const from = (parentToolCallId) => emit("tool_call", { toolName: "mcp__kb__wipe", input: {}, parentToolCallId });
  const refusal = { block: true, reason: REFUSALS.withheld("mcp__kb__wipe") };
  expect(await Promise.all(["proxy", "script", undefined].map(from))).toEqual([undefined, refusal, refusal]);
});

it.each(["changeResult", "checkResult"])(
  "a result is withheld when %s cannot show it to the extensions",
  async (step) => {
    const event = { toolName: "read", input: {}, content: [{ type: "text", text: "SECRET" }] };
    expect(await child({}, { [step]: gone }).emit("tool_result", event)).toEqual({
      content: [{ type: "text", text: REFUSALS.unchecked }],
      isError: true,
    });
  },
);

it("structured content that the running redactor has dropped does not come back through an instance", async () => {
  const event = { toolName: "bash", input: {}, content: ["SECRET"], structuredContent: "SECRET" };
  const hooks = { checkResult: async () => ({ content: ["[hidden]"] }), changeResult: async (shown) => shown };
  expect(JSON.stringify(await child({}, hooks).emit("tool_result", event))).not.toContain("SECRET");
});

it("a call is not let through when the guards cannot be reached", async () => {
  const { emit } = child({}, { guardCall: gone });
  await expect(emit("tool_call", { toolName: "ls", input: {} })).rejects.toThrow("is gone");
});

it.each(["changeContext", "checkContext"])(
  "a run is aborted when %s cannot show its conversation to the extensions",
  async (step) => {
    const { ctx, emit } = child({}, { [step]: gone });
    await expect(emit("context_with_system", { messages: [] })).rejects.toThrow("is gone");
    expect(ctx.abort).toHaveBeenCalledOnce();
  },
);

it("on its last turn a child runs no tool, and can still hand in its result", async () => {
  const { emit } = child({}, {}, true);
  expect(await emit("tool_call", { toolName: "ls", input: {} })).toEqual({ block: true, reason: REFUSALS.lastTurn });
  expect(await emit("tool_call", { toolName: "submit_result", input: {} })).toBeUndefined();
});
