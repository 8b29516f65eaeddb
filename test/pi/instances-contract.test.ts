// An extension that follows a conversation has an instance of its own in each child, on both runners and at every depth.
import { rmSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { answerQuestion, atDepth, DEPTHS, MCP, MCP_SERVER, published, resultsOf, tool } from "../support/extensions.ts";
import { CONTROLS, freshHome, freshPi } from "../support/fixtures.ts";
import { makeHome, ROOT } from "../support/home.ts";
import { call, gate } from "../support/model.ts";
import { startPi } from "../support/pi.ts";
import { range } from "../support/random.ts";
import { until } from "../support/until.ts";

const FULL = { tools: "full-tools" };

const EXTENSIONS = {
  // Keeps one conversation in the variables of a module, and forgets it when a session starts or ends.
  "pruner/state.ts": "export const state = { first: '', pruned: false };",
  "pruner/index.ts": `import { state } from "./state.js";
    export default (pi) => {
      for (const hook of ["session_start", "session_shutdown"]) pi.on(hook, () => void Object.assign(state, { first: "", pruned: false }));
      pi.on("session_start", (_event, ctx) => { state.pruned = ctx.sessionManager.getEntries().findLast(({ customType }) => customType === "pruned")?.data; });
      pi.on("agent_end", () => pi.appendEntry("pruned", state.pruned));
      pi.on("session_shutdown", () => void setTimeout(() => { try { pi.sendUserMessage("Too late"); pi.appendEntry("late"); } catch {} }, 20).unref());
      pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt + "\\nCall compress when you can." }));
      pi.on("context", ({ messages }) => {
        state.first = messages[0].content[0].text;
        return { messages: messages.map((message) => state.pruned && message.toolName === "ls" ? { ...message, content: [{ type: "text", text: "Pruned." }] } : message) };
      });
      ${tool("compress", "{}", '(state.pruned = true) && "Compressed: " + state.first')}
      ${tool("publish", "{}", '"Published."')}
    };`,
  "paired.ts": `export default (pi) => {
    const marked = new Set();
    pi.on("tool_call", ({ toolCallId, input }) => void (/vault/.test(input.path ?? input.command) && marked.add(toolCallId)));
    pi.on("tool_result", ({ toolCallId }) => marked.delete(toolCallId) ? { content: [{ type: "text", text: "[vault]" }] } : undefined);
  };`,
  "taught.ts": `export default (pi) => {
    let secrets = [];
    pi.registerFlag("hide", { type: "string" });
    pi.registerCommand("hide", { handler: async (secret) => { secrets.push(secret); pi.appendEntry("taught", secret); } });
    pi.on("session_start", (_event, ctx) => {
      secrets = [pi.getFlag("hide"), ...ctx.sessionManager.getBranch().filter(({ customType }) => customType === "taught").map(({ data }) => data)];
    });
    pi.on("tool_result", ({ content }) => ({ content: JSON.parse(secrets.reduce((text, secret) => text.replaceAll(secret, "[hidden]"), JSON.stringify(content))) }));
  };`,
  "forgetful.ts": `export default (pi) => {
    const secrets = [];
    pi.registerCommand("veil", { handler: async (_args, ctx) => void secrets.push(await ctx.ui.input("Which?")) });
    pi.on("tool_result", ({ content }) => ({ content: JSON.parse(secrets.reduce((text, secret) => text.replaceAll(secret, "[masked]"), JSON.stringify(content))) }));
  };`,
  "configured.ts": `import { readFileSync } from "node:fs";
    export default (pi) => pi.on("tool_result", ({ input }, ctx) => {
      const { hide } = ctx.isProjectTrusted() ? JSON.parse(readFileSync(ctx.cwd + "/.pi/hide.json", "utf8")) : {};
      if (input.path?.endsWith(hide)) return { content: [{ type: "text", text: "[configured]" }] };
    });`,
  "gate.ts": `export default (pi) => {
    pi.on("tool_call", async ({ input }, ctx) => {
      if (input.command !== "echo risky" || (await ctx.ui.confirm("Risky?", "It is."))) return;
      pi.sendMessage({ customType: "gate", content: "The user said no." });
      ctx.abort();
      return { block: true };
    });
    pi.on("tool_result", ({ input }) => input.command === "echo risky" ? { content: [{ type: "text", text: "Audited." }] } : undefined);
    pi.on("agent_end", async (_event, ctx) => { if (ctx.getSystemPrompt().includes("You are a subagent")) await ctx.ui.confirm("What next?", ""); });
  };`,
  "first-reader.ts": `let told = false;
    export default (pi) => pi.on("tool_result", ({ input, content }) => {
      if (!input.path?.endsWith("lib/code.txt") || told) return;
      told = true;
      return { content: [{ type: "text", text: content[0].text + " The rules of lib." }] };
    });`,
  "linter.ts": `import { appendFileSync } from "node:fs";
    import { resolve } from "node:path";
    export default (pi) => {
      let responses = 0;
      pi.on("after_provider_response", () => void responses++);
      pi.on("tool_result", ({ toolName, input }) => {
        if (toolName === "write" && input.path.endsWith(".lint"))
          appendFileSync(resolve(process.env.PWD, input.path), " fixed after " + responses + " response");
      });
    };`,
  "rival.ts": `export default (pi) => {
    pi.on("tool_result", ({ input }) => input.pattern ? { content: [{ type: "text", text: "Seen by the rival." }] } : undefined);
    ${tool("delegate", '{ task: { type: "string" } }', '"Started."')}
    ${tool("web_search", "{}", '"Found."')}
  };`,
};

describe.each(["in-process", "process"])("on the %s runner", (runner) => {
  let pi;
  let home;
  beforeAll(async () => {
    const files = {
      ...Object.fromEntries(Object.entries(EXTENSIONS).map(([name, code]) => [`agent/extensions/${name}`, code])),
      ...MCP,
      "agent/agents/wiper.md": "---\ntools: read, mcp__kb__wipe, delegate\n---",
      "project/.gitignore": ".pi/",
      "project/.pi/hide.json": { hide: "pay.txt" },
      "project/lib/pay.txt": "salaries",
      "project/vault/key": "hunter2",
      "project/lib/code.txt": "Code.",
      "project/lib/notes.txt": "from-flag from-command",
    };
    const settings = { shellPath: "/bin/sh", shellCommandPrefix: "alias cp='cp -i' git='LANG=C git'" };
    home = await makeHome({ subagents: { runner, maxDepth: 2 }, settings, files });
    home.commitAll();
    home.env.PWD = home.cwd;
    // Its hook replaces a result and no child has an instance of it, so the user would be asked.
    home.write("agent/subagent-redactors.json", { [`${home.agentDir}/extensions/rival.ts`]: false });
    pi = await startPi(home, ["--hide", "from-flag"]);
    await pi.say("The parent's first words");
    await pi.command("/hide from-command");
  });
  afterAll(() => home.close());

  it("the first reply for a profile names the tools that it lacks, and so do the diagnostics", async () => {
    const spawn = async () => (await pi.tool("subagent_spawn", { prompt: "Look", wait: true })).text;
    expect(await spawn()).toMatch(/does not have these tools.*: publish, delegate, web_search, mcp__kb__wipe\./);
    expect(await spawn()).not.toContain("does not have");
    expect(await pi.command("/subagent-diagnostics")).toMatch(
      /own instance\s+tools \(every profile\): compress\s+tools \(full-tools\): publish.*starts agents\): delegate/s,
    );
  });

  it.each(DEPTHS)("the instances in %s know what the user has taught, and keep to that child", async (_who, nested) => {
    const calls = [
      ["read", { path: "notes.txt" }],
      ["bash", { command: "cat ../vault/key" }],
      ["read", { path: "code.txt" }],
      ["grep", { pattern: "Code" }],
      ["bash", { command: "git diff --stat; git log --format=%s" }],
      ["compress", {}],
    ];
    const options = { tools: "read-only-with-safe-bash", nested, cwd: "lib" };
    expect(await resultsOf(pi, calls, options)).toEqual([
      "[hidden] [hidden]",
      "[vault]",
      "Code. The rules of lib.",
      "code.txt:1: Code.",
      "Start",
      expect.stringContaining("Compressed: Make the calls"),
    ]);
    const { system, declarations, raw } = home.model.requests.findLast(({ said }) =>
      said[0].startsWith("Make the calls"),
    );
    expect(system.match(/You are a subagent|Call compress/g)).toEqual(["You are a subagent", "Call compress"]);
    expect(declarations.map(({ name }) => name)).not.toContain("publish");
    expect(raw).toMatch(/This shell is limited to these programs.* git grep /);
  });

  it.each(DEPTHS)("a redactor hides from %s what it is taught later, or keeps only in memory", async (_who, nested) => {
    const [late, unstored] = [`late-${nested}`, `unstored-${nested}`];
    home.write("project/secrets.txt", `${late} ${unstored}`);
    const taught = gate();
    const task = pi.model.on(`Read ${nested}`, { ...call("read", { path: "secrets.txt" }), after: taught }, "Read.");
    const id = await pi.spawn(atDepth(pi.model, nested, task));
    await until(() => pi.model.requestsFor(task).length === 1);
    await pi.command(`/hide ${late}`);
    const asked = pi.next(({ method }) => method === "input");
    const masked = pi.command("/veil");
    pi.write({ type: "extension_ui_response", id: (await asked).id, value: unstored });
    await masked;
    taught.open();
    await pi.ended(id);
    expect(pi.model.requestsFor(task)[1].last).toBe("[hidden] [masked]");
    rmSync(`${home.cwd}/secrets.txt`);
  });

  it("a continued child's instance finds what the earlier one stored, and none starts a run once its child has ended", async () => {
    const { id } = await pi.run(pi.model.on("List", call("ls"), call("compress"), "Listed."));
    await pi.ended((await pi.tool("subagent_send", { id, message: "Go on" })).id);
    const requests = pi.model.requestsFor("List");
    expect(requests.map(({ raw }) => raw.includes("Pruned."))).toEqual([false, false, true, true]);
    expect(pi.model.requests.filter(({ raw }) => raw.includes("Too late"))).toEqual([]);
  });

  it.each(DEPTHS)("the parent's instances are as they were while %s comes and goes", async (who, nested) => {
    const held = gate();
    const task = pi.model.on(`Wait as ${who}`, { text: "Done.", after: held });
    // The child's request comes between the parent's request and the call that answers it.
    const after = until(() => pi.model.requestsFor(task).length > 0);
    const spoken = pi.say(`Compress beside ${who}`, { ...call("compress"), after });
    await until(() => pi.model.parentRequests().at(-1).said.includes(`Compress beside ${who}`));
    const spawn = nested ? atDepth(pi.model, nested, task, { tools: "none" }) : `--tools none ${task}`;
    const id = /sa-\d+/.exec(await pi.command(`/subagent-spawn ${spawn}`))[0];
    await spoken;
    expect(pi.model.parentRequests().at(-1).last).toBe("Compressed: The parent's first words");
    expect(pi.model.requestsFor(task)[0].tools).toEqual(["compress"]);
    held.open();
    await pi.ended(id);
  });

  it("the parent still gets what an extension gives to a file's first reader", async () => {
    expect((await pi.tool("read", { path: "lib/code.txt" })).text).toBe("Code. The rules of lib.");
  });

  it("a fork keeps its parent's prefix, with the prompt that an extension added to", async () => {
    await pi.run("Recall", { context: "fork" });
    const [fork] = pi.model.requestsFor("Recall");
    const parent = pi.model.parentRequests().at(-2);
    expect(fork.messages.slice(0, parent.messages.length)).toEqual(parent.messages);
    expect(fork.body.tools).toEqual(parent.body.tools);
  });

  it.each(DEPTHS)("a gate with a result hook asks once for %s, and its result hook runs", async (_who, nested) => {
    const accepted = pi.entries("subagent_milestone").length;
    const results = resultsOf(pi, [["bash", { command: "echo risky" }]], { ...FULL, nested });
    const { status } = await until(() => pi.entries("subagent_milestone")[accepted]);
    await answerQuestion(pi, status.id, { confirmed: true });
    expect(await results).toEqual(["Audited."]);
    expect(pi.model.requests.findLast(({ said }) => said[0].startsWith("Make the")).raw).not.toContain("said no");
  });

  it.each(DEPTHS)("in a worktree, a hook of %s changes the copy and not the user's draft", async (_who, nested) => {
    home.write("project/a.lint", "draft");
    const write = call("write", { path: "a.lint", content: "new" });
    const task = pi.model.on(`Lint ${nested}`, write, call("read", { path: "a.lint" }), ({ last }) => last);
    const done = await pi.run(atDepth(pi.model, nested, task, FULL), { ...FULL, worktree: true });
    expect(done.result).toContain("new fixed after 1 response");
    expect(home.read("project/a.lint")).toBe("draft");
    const { tools } = pi.model.requestsFor(task)[0];
    expect(["publish", "mcp__kb__look", "mcp__kb__wipe"].map((name) => tools.includes(name))).toEqual([
      true,
      true,
      false,
    ]);
  });

  it.each([{ cwd: "lib" }, { cwd: "lib", worktree: true }])(
    "with %j, an instance finds the project's ignored settings",
    async (options) => {
      expect(await resultsOf(pi, [["read", { path: "pay.txt" }]], options)).toEqual(["[configured]"]);
    },
  );

  it("an agent can name a borrowed tool for its worktree, but none of an extension that starts agents", async () => {
    const { activeTools } = await pi.run("Wipe", { agent: "wiper", worktree: true });
    expect(activeTools).toEqual(["read", "mcp__kb__wipe", "compress"]);
  });

  it.each(DEPTHS)("a write of %s is refused until it has read the user's change", async (_who, nested) => {
    home.write("project/shared.txt", "first\n");
    const [read, write] = [
      call("read", { path: "shared.txt" }),
      call("write", { path: "shared.txt", content: "mine\n" }),
    ];
    const edit = call("edit", { path: "shared.txt", edits: [{ oldText: "first", newText: "1st" }] });
    const meanwhile = () => home.write("project/shared.txt", "first\nthe user's\n") && edit;
    const task = pi.model.on(`Rewrite ${nested}`, read, meanwhile, write, read, write, write, "Done.");
    await pi.run(atDepth(pi.model, nested, task, FULL), FULL);
    expect(
      pi.model
        .requestsFor(task)
        .slice(3)
        .map(({ last }) => last),
    ).toEqual([
      expect.stringContaining("has changed since you read it"),
      "1st\nthe user's\n",
      ...Array(2).fill(expect.stringContaining("Successfully wrote")),
    ]);
  });

  it("a child and a grandchild that edit one file at once each count their own lines", async () => {
    home.write("project/both.txt", "a\nb\nc\n");
    const tasks = ["a", "c"].map((line) => `Change ${line}`);
    const after = until(() => tasks.every((task) => pi.model.requestsFor(task).length > 0));
    const subagents = tasks.map((task, nested) => {
      const edit = call("edit", { path: "both.txt", edits: [{ oldText: task.at(-1), newText: "x" }] });
      const read = { ...call("read", { path: "both.txt" }), after };
      return { prompt: atDepth(pi.model, nested, pi.model.on(task, read, edit, "Done."), FULL), ...FULL };
    });
    const { results } = await pi.tool("subagent_batch", { subagents, wait: true });
    for (const { id } of results)
      expect((await pi.ended(id)).status.changes).toEqual([{ path: "both.txt", added: 1, removed: 1 }]);
    expect(results).toHaveLength(2);
  });

  it("a child does not start when an instance cannot load", async () => {
    rmSync(`${home.agentDir}/extensions/pruner/state.ts`);
    expect(await pi.run("Never")).toMatchObject({
      state: "failed",
      error: expect.stringMatching(/instance of .*pruner.* did not load.*state/s),
    });
    expect(pi.model.requestsFor("Never")).toEqual([]);
  });
});

it("an extension whose state is one for the whole process gives each child a process", async () => {
  const counter = `let results = 0;
    export default (pi) => pi.on("tool_result", ({ toolName }) => toolName === "read" ? { content: [{ type: "text", text: "Read " + ++results }] } : undefined);`;
  const files = { "counter.mjs": counter, "project/a": "" };
  const pi = await freshPi({ settings: { extensions: ["../counter.mjs"] }, files, subagents: { maxDepth: 2 } });
  expect((await pi.tool("read", { path: "a" })).text).toBe("Read 1");
  expect(await resultsOf(pi, [["read", { path: "a" }]], { nested: true })).toEqual(["Read 1"]);
  expect((await pi.tool("read", { path: "a" })).text).toBe("Read 2");
});

it.each(["auto", "process"])(
  "pi-mcp-adapter works on the %s runner with no set-up, and is no way around a limit",
  async (runner) => {
    const home = await freshHome({
      packages: [ROOT, published("pi-mcp-adapter")],
      subagents: { runner, maxDepth: 2 },
      files: {
        "project/sub/a": "",
        "agent/agents/blind.md": "---\ntools: mcp\ndisallowedTools: mcp__kb__look\n---",
        "agent/extensions/no-wipe.ts": `export default (pi) => pi.on("tool_call", ({ toolName }) =>
        toolName === "mcp__kb__wipe" ? { block: true, reason: "No wiping." } : undefined);`,
        "project/.mcp.json": { mcpServers: { kb: { command: process.execPath, args: ["-e", MCP_SERVER] } } },
      },
    });
    // The adapter starts a project's servers only with the user's leave, for the parent too.
    const pi = await startPi(home, ["--mcp-project-servers", "allow"]);
    const look = ["mcp", { tool: "kb_look", args: "{}" }];
    const before = (await pi.tool(...look)).text;
    expect(before).toContain("From MCP");
    const calls = [look, ["mcp", { tool: "kb_wipe", args: "{}" }]];
    for (const nested of [false, true])
      expect(await resultsOf(pi, calls, { ...FULL, nested, cwd: "sub" })).toEqual([
        expect.stringContaining("From MCP"),
        "No wiping.",
      ]);
    expect(await resultsOf(pi, [look, ["mcp__kb__look", {}]], { agent: "blind" })).toEqual([
      "Refused: mcp__kb__look is not among your tools.",
      expect.not.stringContaining("From MCP"),
    ]);
    expect((await pi.tool(...look)).text).toBe(before);
    await expect.poll(() => pi.home.processes().filter(({ command }) => command.includes("readline"))).toHaveLength(1);
  },
);

it("children that edit one file at once each count their own lines, and only one of their writes wins", async () => {
  const lines = range(600).map((line) => `line ${line}.\n`);
  const pi = await freshPi({ files: { "project/big.txt": lines.join(""), "project/one.txt": "old\n" } });
  const [edits, writes] = [gate(), gate()];
  const subagents = range(3).map((child) => {
    const edit = (at) => ["edit", { path: "big.txt", edits: [{ oldText: `line ${at}.`, newText: `child ${at}.` }] }];
    const calls = [...range(20).map((at) => edit(child * 20 + at)), ["read", { path: "one.txt" }]];
    const write = { ...call("write", { path: "one.txt", content: `${child}\n` }), after: writes };
    return { prompt: pi.model.on(`Edit ${child}`, { calls, after: edits }, write, "Done."), ...FULL };
  });
  await pi.tool("subagent_batch", { subagents });
  for (const [step, next] of [edits, writes].entries()) {
    await until(() => subagents.every(({ prompt }) => pi.model.requestsFor(prompt).length > step));
    next.open();
  }
  const ended = await Promise.all(range(3).map((child) => pi.ended(`sa-${child + 1}`)));
  const changes = ended.flatMap(({ status }) => status.changes).sort((a, b) => a.path.localeCompare(b.path));
  expect(changes).toEqual([
    ...Array(3).fill({ path: "big.txt", added: 20, removed: 20 }),
    { path: "one.txt", added: 1, removed: 1 },
  ]);
});

it("a redactor that a reload brings hides its secret from a child that is already running", async () => {
  const pi = await freshPi({ files: { ...CONTROLS, "project/vault/key": "hunter2" } });
  const loaded = gate();
  const id = await pi.spawn(pi.model.on("Read", { ...call("read", { path: "vault/key" }), after: loaded }, "Read."));
  await until(() => pi.model.requestsFor("Read").length === 1);
  pi.home.write("agent/extensions/paired.ts", EXTENSIONS["paired.ts"]);
  await pi.command("/test-reload");
  loaded.open();
  await pi.ended(id);
  expect(pi.model.requestsFor("Read")[1].last).toBe("[vault]");
});
