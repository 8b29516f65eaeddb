// The rules by which the user's extensions are shared with a child, or loaded for it.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { canLoadTwice } from "../../src/layers/lending/module-state.ts";
import { viewAsParent } from "../../src/layers/system/parent-view.ts";
import { classifyExtension, presentsAsRedactor } from "../../src/services/rules/plan/extensions.ts";
import { isForReading } from "../../src/services/rules/plan/parent-tools.ts";

describe("a guard's view of a call", () => {
  const OUTSIDE = { parent: "/my app", child: "/other", copies: [] };
  const WORKTREE = { parent: "/my app", child: "/copy/lib", copies: [{ path: "/copy", root: "/my app" }] };
  const NESTED = { ...WORKTREE, child: "/inner", copies: [{ path: "/inner", root: "/copy" }, ...WORKTREE.copies] };
  const RUNNER = { name: "run", parameters: { properties: { cwd: {} } } };

  it.each([
    [{ name: "read" }, { path: "a" }, { ...OUTSIDE, child: "/my app" }, { path: "a" }],
    [{ name: "grep" }, { pattern: "x" }, OUTSIDE, { pattern: "x", path: "/other" }],
    [{ name: "edit" }, { path: "/inner/a" }, NESTED, { path: "/my app/a" }],
    [{ name: "edit" }, { path: "/copy/a" }, { ...WORKTREE, child: "/my app" }, { path: "/my app/a" }],
    [{ name: "format" }, { files: ["a", "../b"] }, WORKTREE, { files: ["/my app/lib/a", "/my app/b"] }],
    [RUNNER, { command: "make" }, OUTSIDE, { command: "make", cwd: "/other" }],
    [{ name: "mcp__fs__read" }, { path: "a" }, OUTSIDE, { path: "a" }],
    [{ name: "bash" }, { command: "ls" }, NESTED, { command: "ls" }],
    [
      { name: "bash" },
      { command: `cat /copy/a "/copy/b" /copy2` },
      WORKTREE,
      { command: `cd '/my app/lib' && cat /my\\ app/a "/my app/b" /copy2` },
    ],
  ])("of %j with %j is the parent's, and unchanged it runs as written", async (tool, input, folders, shown) => {
    const view = await viewAsParent(tool, input, folders);
    expect(view.input).toEqual(shown);
    expect(view.carryOver(structuredClone(view.input))).toStrictEqual(input);
  });

  it.each([
    [(command) => `export A=1; ${command} | head`, "export A=1; npm test /copy/a | head"],
    [(command) => command.replace("npm", "pnpm"), "pnpm test /copy/a"],
    [(command) => `jail "${command.split(" test")[0]}" '/my app'`, `jail "npm" '/copy'`],
  ])("carries a rewrite over to the worktree: %s", async (rewrite, command) => {
    const view = await viewAsParent({ name: "bash" }, { command: "npm test /copy/a" }, WORKTREE);
    expect(view.carryOver({ command: rewrite(view.input.command) })).toEqual({ command });
  });
});

describe("an extension's tool", () => {
  const tool = (name, parameter, more) => ({
    name,
    description: "",
    parameters: { properties: { [parameter]: {} } },
    ...more,
  });

  it.each([
    ["context", tool("compress", "summary"), "context"],
    ["context", tool("context_tree_query", "toolCallIds"), "context"],
    ["context", tool("compress", "filePath"), "own"],
    ["context", tool("prune", "days", { annotations: { destructiveHint: true } }), "own"],
    ["tool_result", tool("prune", "days"), "own"],
    ["tool_call", tool("compress", "summary"), "borrowed"],
    ["context", tool("Agent", "prompt"), "never"],
    ["context", tool("task", "prompt", { description: "Launch a new agent." }), "never"],
    ["context", tool("todo", "task"), "own"],
    ["context", tool("agent_browser", "url"), "own"],
    ["tool_result", tool("mcp__hub__run_agent", "prompt"), "own"],
  ])("beside a %s hook, %j is of the kind %s", (hook, given, kind) => {
    expect(classifyExtension((name) => name === hook, [given])).toEqual({
      needsInstance: kind === "own" || kind === "context",
      tools: { [given.name]: kind },
    });
  });

  it("is not for reading when it has a web tool's name and says that it writes", () => {
    const fetcher = { name: "web_fetch", usable: true, readOnly: false };
    expect([false, true].map((writes) => isForReading({ ...fetcher, writes }))).toEqual([true, false]);
  });
});

it.each([
  ["let count = 0; await globalThis.fetch(process.env.URL);", true],
  ['import "./index.js"; import "zod";', true],
  ['import "./built.js";', false],
  ['import "#state";', false],
  ["(globalThis as any).state = {};", false],
  ["globalThis.fetch = patched;", false],
  ["process.env.SESSION = id;", false],
  ['export { default } from "library";', false],
])("an extension that imports a file with %s can load twice in one process: %s", (source, expected) => {
  const folder = mkdtempSync(join(tmpdir(), "extension-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries({ "index.ts": 'import "./part";', "part.ts": source, "built.js": "" }))
    writeFileSync(join(folder, name), text);
  expect(canLoadTwice(join(folder, "index.ts"))).toBe(expected);
});

it.each([
  [["pi-redact-all"], [], true],
  [["filter", "addSecret"], [], true],
  [["a", "hide"], [], true],
  [["a", "add"], ["Scrub PII from tool output"], true],
  [["pi-lens", "lens-health"], ["Show or hide the widget"], false],
  [["strip"], ["Drop redacted thinking blocks"], false],
  [["bitmask", "dcp"], ["Mask old observations"], false],
])("an extension with the names %j and the descriptions %j presents as a redactor: %s", (names, descriptions, is) => {
  expect(presentsAsRedactor(names, descriptions)).toBe(is);
});
