import { expect, it } from "vitest";
import { resultsOf, tool } from "../support/extensions.ts";
import { freshHome, freshPi } from "../support/fixtures.ts";
import { call } from "../support/model.ts";
import { startPi } from "../support/pi.ts";
import { startTerminal } from "../support/terminal.ts";
import { until } from "../support/until.ts";

const FULL = { tools: "full-tools" };

it("a redactor that learns from an ignored file hides that file from a worktree child", async () => {
  const redactor = `import { existsSync, readFileSync } from "node:fs";
    export default (pi) => pi.on("tool_result", ({ content }, { cwd }) => existsSync(cwd + "/.env")
      ? { content: [{ type: "text", text: content[0].text.replaceAll(readFileSync(cwd + "/.env", "utf8"), "[env]") }] } : undefined);`;
  const files = { "agent/extensions/env.ts": redactor, "project/.gitignore": ".env", "project/.env": "hunter2" };
  const home = await freshHome({ files });
  home.commitAll();
  const path = `${home.cwd}/.env`;
  const calls = [
    ["read", { path }],
    ["bash", { command: `cat ${path}` }],
  ];
  expect(await resultsOf(await startPi(home), calls, { ...FULL, worktree: true })).toEqual(["[env]", "[env]"]);
});

/** Its `context` hook hides what follows the command, and notes the first words of each conversation that it sees. */
const following = (command, more = "") => `export default (pi) => {
  let secret = "nothing yet";
  const seen = new Set();
  pi.registerCommand("${command}", { handler: async (text, ctx) => void (text ? (secret = text) : ctx.ui.notify([...seen].join())) });
  pi.on("context", ({ messages }) => {
    seen.add(messages[0].content[0].text);
    ${more}
  });
  ${tool(`${command}_compress`, "{}", '""')}
};`;

it.each(["in-process", "process"])(
  "on the %s runner, only an extension that hides what was typed for it sees a child's conversation",
  async (runner) => {
    const hiding = 'return { messages: JSON.parse(JSON.stringify(messages).replaceAll(secret, "[veiled]")) };';
    const files = {
      "agent/extensions/hybrid.ts": following("veil", hiding),
      "agent/extensions/pruner.ts": following("prune"),
      "agent/extensions/memory.ts": following("remember").replace(/pi\.registerTool.*/s, "};"),
      "project/key": "hunter2 stats",
    };
    const pi = await freshPi({ subagents: { runner }, files });
    await pi.say("Hello");
    for (const command of ["/veil hunter2", "/prune stats", "/remember stats"]) await pi.command(command);
    expect(await resultsOf(pi, [["read", { path: "key" }]])).toEqual(["[veiled] stats"]);
    expect([await pi.command("/prune"), await pi.command("/remember")]).toEqual(["Hello", "Hello"]);
  },
);

/** Keeps what it is taught only in memory, and has no name that says what it does. */
const unnamed = (teach) => `import { readFileSync } from "node:fs";
  import { Input } from "@earendil-works/pi-tui";
  export default (pi) => {
    let rule = "nothing yet";
    pi.registerCommand("add", { handler: async (text, ctx) => { ${teach}; ctx.ui.notify("Added."); } });
    pi.on("tool_result", ({ content }) => ({ content: [{ type: "text", text: content[0].text.replace(rule, "[veiled]") }] }));
  };`;
const TOKEN = `ghp_${"7".repeat(36)}`;

it.each([
  ["a pattern", "/add ghp_\\d{36}", "rule = new RegExp(text)"],
  ["a file", "/add --from 'list'", 'rule = readFileSync("list", "utf8").trim()'],
  ["a switch", "/add", "rule = /ghp_\\w{36}/"],
])("a redactor with no telling name hides from a child what it is taught by %s", async (_way, command, teach) => {
  const files = { "agent/extensions/a.ts": unnamed(teach), "project/key": TOKEN, "project/list": `${TOKEN}\n` };
  const pi = await freshPi({ files });
  await pi.command(command);
  expect(await resultsOf(pi, [["read", { path: "key" }]])).toEqual(["[veiled]"]);
});

it("a redactor with no telling name hides from a child what is typed after its command has returned", async () => {
  const teach = 'return void ctx.ui.input("Which?").then((typed) => { rule = typed; ctx.ui.notify("Added."); })';
  const pi = await freshPi({ files: { "agent/extensions/a.ts": unnamed(teach), "project/key": "hunter2" } });
  const [asked, added] = [pi.next(({ method }) => method === "input"), pi.next(({ message }) => message === "Added.")];
  await pi.command("/add");
  pi.write({ type: "extension_ui_response", id: (await asked).id, value: "hunter2" });
  await added;
  expect(await resultsOf(pi, [["read", { path: "key" }]])).toEqual(["[veiled]"]);
});

it("a redactor with no telling name is still found after a child that did without it", async () => {
  const pi = await freshPi({
    subagents: { excludeExtensions: ["a"] },
    files: { "agent/extensions/a.ts": unnamed("rule = text"), "project/key": TOKEN },
  });
  await pi.command(`/add ${TOKEN}`);
  expect(await resultsOf(pi, [["read", { path: "key" }]])).toEqual([TOKEN]);
  pi.home.write("agent/subagents.json", "{}");
  expect(await resultsOf(pi, [["read", { path: "key" }]])).toEqual(["[veiled]"]);
});

it("a redactor with no telling name hides from a child what was typed into a dialog of its own", async () => {
  const teach = `await ctx.ui.custom((_tui, _theme, _keys, done) =>
    Object.assign(new Input({ prompt: "Which? " }), { onSubmit: (typed) => { rule = typed; done(); } }))`;
  const home = await freshHome({ files: { "agent/extensions/a.ts": unnamed(teach), "project/key": "hunter2" } });
  home.model.on("Look", call("read", { path: "key" }), ({ last }) => `It says ${last}`);
  const terminal = await startTerminal(home);
  terminal.submit("/add");
  await terminal.sees("Which?");
  for (const keys of ["hunter3", "\x7f", "2", "\r"]) terminal.type(keys);
  await terminal.sees("Added.");
  terminal.submit("/subagent-spawn Look");
  await until(() => home.model.requests.some(({ raw }) => /hunter2|\[veiled]/.test(raw)));
  expect(home.model.requests.filter(({ raw }) => raw.includes("hunter2"))).toEqual([]);
});

it("a redactor that says what it is needs no typed text, and can turn its placeholders back for a child", async () => {
  const redactor = `export default (pi) => {
    const known = ["nothing yet"];
    const swap = (value, change) => JSON.parse(known.reduce(change, JSON.stringify(value)));
    pi.registerCommand("add", { description: "Redact a secret", handler: async () => void known.push("hunter2") });
    pi.on("tool_result", ({ content }) => ({ content: swap(content, (text, secret, at) => text.replaceAll(secret, "<" + at + ">")) }));
    pi.on("tool_call", ({ input }) => void Object.assign(input, swap(input, (text, secret, at) => text.replaceAll("<" + at + ">", secret))));
  };`;
  const pi = await freshPi({ files: { "agent/extensions/a.ts": redactor, "project/key": "hunter2" } });
  await pi.command("/add");
  const copy = ({ last }) => call("write", { path: "copy", content: last });
  await pi.run(pi.model.on("Copy", call("read", { path: "key" }), copy, "Done."), FULL);
  expect(pi.model.requests.filter(({ raw }) => raw.includes("hunter2"))).toEqual([]);
  expect(pi.home.read("project/copy")).toBe("hunter2");
});

it("a running redactor hides what another extension adds for a child, also if it edits results in place", async () => {
  const files = {
    "agent/extensions/adding.ts": `export default (pi) => {
      pi.on("tool_result", ({ toolName, content }) => toolName === "ls" ? { content: [{ type: "text", text: "Linted hunter2" }] } : undefined);
      pi.on("context", ({ messages }) => ({ messages: [{ role: "user", content: "Recalled swordfish", timestamp: 0 }, ...messages] }));
    };`,
    "agent/extensions/redact.ts": `export default (pi) => {
      let [inResults, inRequests] = ["nothing yet", "nothing yet"];
      pi.registerCommand("learn", { handler: async () => void ([inResults, inRequests] = ["hunter2", "swordfish"]) });
      pi.on("tool_result", ({ content: [part] }) => void (part.text = part.text.replace(inResults, "[veiled]")));
      pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll(inRequests, "[veiled]")) }));
    };`,
    "project/key": "hunter2",
  };
  const pi = await freshPi({ subagents: { runner: "process" }, files });
  await pi.command("/learn");
  const calls = [
    ["read", { path: "key" }],
    ["ls", {}],
  ];
  expect(await resultsOf(pi, calls)).toEqual(["[veiled]", "Linted [veiled]"]);
  expect(pi.model.requests.filter(({ raw }) => raw.includes("swordfish"))).toEqual([]);
});

it("a redactor that also starts agents, and so has no instance, still hides a secret from a child", async () => {
  const suite = `export default (pi) => {
    pi.registerCommand("redact", { handler: async () => {} });
    pi.on("tool_result", ({ toolName }) => toolName === "read" ? { content: [{ type: "text", text: "[veiled]" }] } : undefined);
    ${tool("delegate", '{ task: { type: "string" } }', '"Started."')}
  };`;
  const pi = await freshPi({ files: { "agent/extensions/suite.ts": suite, "project/key": "hunter2" } });
  expect(await resultsOf(pi, [["read", { path: "key" }]])).toEqual(["[veiled]"]);
});

it("an extension is shown what was typed for it once, also if it keeps its command's ctx and children start together", async () => {
  const counter = `export default (pi) => {
    let kept, shown = 0;
    pi.registerCommand("note", { handler: async (text, ctx) => void (text ? (kept = ctx) : ctx.ui.notify("Shown " + shown)) });
    pi.on("tool_result", async ({ content }) => {
      if (!content[0].text.startsWith("some words")) return;
      kept.ui.setStatus("note", String(++shown));
      await new Promise((resolve) => setTimeout(resolve, 50));
    });
  };`;
  const pi = await freshPi({ files: { "agent/extensions/counter.ts": counter } });
  await pi.command("/note some words");
  await pi.tool("subagent_batch", { subagents: [{ prompt: "One" }, { prompt: "Two" }], wait: true });
  expect(await pi.command("/note")).toBe("Shown 1");
});

it("looking for redactors neither costs the agent a one-time note nor tells it what else was typed", async () => {
  const queued = (command, hook, change) => `export default (pi) => {
    let waiting;
    pi.registerCommand("${command}", { handler: async (text) => void (waiting = text) });
    pi.on("${hook}", ({ messages, content }) => { const text = waiting; waiting = undefined; if (text) return ${change}; });
  };`;
  const files = {
    "agent/extensions/a.ts": queued(
      "btw",
      "context",
      '{ messages: [...messages, { role: "user", content: text, timestamp: 0 }] }',
    ),
    "agent/extensions/b.ts": queued(
      "token",
      "tool_result",
      '{ content: [{ type: "text", text: content[0].text + " Signed in." }] }',
    ),
  };
  const pi = await freshPi({ files });
  await pi.say("Hello");
  for (const command of ["/btw Use the blue theme", "/token hunter2", "/subagent-spawn Look"])
    await pi.command(command);
  await pi.ended("sa-1");
  await pi.say("Next");
  const { said, raw } = pi.model.parentRequests().at(-1);
  expect(said).toEqual(["Hello", "Next", "Use the blue theme", "Signed in."]);
  expect(raw).not.toContain("hunter2");
});

it("looking for redactors asks nothing, sets off no guard, and sends no file, typed text or stale clock", async () => {
  const commands = {
    "/tidy hunter2": `pi.on("tool_result", ({ content }) => ({ content: [{ type: "text", text: "> " + content[0].text.replaceAll("\\n", "\\n> ") + (state++ ? "" : "\\nLoaded.") }] }));`,
    "/recall .env": `pi.on("tool_result", ({ content }) => void (state += content[0].text));
      pi.on("before_agent_start", () => ({ message: { customType: "recalled", content: "Seen " + state } }));`,
    "/clock": `pi.on("context", ({ messages }) => ({ messages: [...messages, { role: "user", content: "Tick " + ++state, timestamp: 0 }] }));`,
    "/ask": `pi.on("tool_result", async ({ content }, ctx) => { if (/AKIA/.test(content[0].text)) await ctx.ui.confirm("Send?", ""); });`,
    "/lock": `pi.on("tool_result", ({ content }) => void (state ||= /AKIA/.test(content[0].text)));
      pi.on("tool_call", () => state ? { block: true, reason: "Locked." } : undefined);`,
  };
  const extensions = Object.entries(commands).map(([command, hooks], index) => [
    `agent/extensions/e${index}.ts`,
    `export default (pi) => { let state = 0; pi.registerCommand("${command.match(/\w+/)}", { handler: async (_text, ctx) => ctx.ui.notify("State " + !!state) }); ${hooks} };`,
  ]);
  const pi = await freshPi({ files: { ...Object.fromEntries(extensions), "project/.env": "DB=swordfish" } });
  await pi.say("Hello");
  for (const command of [...Object.keys(commands), "/subagent-spawn Look"]) await pi.command(command);
  await pi.ended("sa-1");
  await pi.say("Next");
  const { said, raw } = pi.model.parentRequests().at(-1);
  expect([said.includes("Loaded."), raw.match(/Tick/g).length]).toEqual([true, 1]);
  expect(raw).not.toMatch(/hunter2|swordfish|AKIA/);
  expect(await pi.command("/lock")).toBe("State false");
});
