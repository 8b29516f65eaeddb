import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { answerQuestion, example, resultsOf, tool } from "../support/extensions.ts";
import { freshHome, freshPi } from "../support/fixtures.ts";
import { ROOT } from "../support/home.ts";
import { call, gate } from "../support/model.ts";
import { runPi, startPi } from "../support/pi.ts";
import { startTerminal } from "../support/terminal.ts";
import { until } from "../support/until.ts";

const FULL = { tools: "full-tools" };
const READ_KEY = [["read", { path: "key" }]];
const ANSWERS = "agent/subagent-redactors.json";
const YES = { value: "Yes: have it check what subagents read" };
const NO = { value: "No: their own copies of it are enough" };

/** What the first child reads of the file `key`, once the human has answered its question. */
async function readAfter(pi, answer, options) {
  const results = resultsOf(pi, READ_KEY, options);
  const { title } = await answerQuestion(pi, "sa-1", answer);
  expect(title).toMatch(/^sa-1 asks: Does the extension \w+ hide secrets from the model\?/);
  return results;
}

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
  "on the %s runner, only an extension that the user says hides secrets sees a child's conversation",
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
    expect(await readAfter(pi, YES)).toEqual(["[veiled] stats"]);
    expect([await pi.command("/prune"), await pi.command("/remember")]).toEqual(["Hello", "Hello"]);
  },
);

const veiling = 'content: [{ type: "text", text: content[0].text.replace(rule, "[veiled]") }]';
const HOOKS = {
  "only reads": `pi.on("tool_result", ({ content }) => ({ ${veiling} }));`,
  "keeps count": `let count = 0; pi.on("tool_result", ({ content }) => (count++, { ${veiling} }));`,
};

/** Keeps what it is taught only in memory, and has no name that says what it does. */
const unnamed = (teach, hook = HOOKS["only reads"]) => `import { readFileSync } from "node:fs";
  import { Input } from "@earendil-works/pi-tui";
  export default (pi) => {
    let rule = "nothing yet";
    pi.registerCommand("add", { handler: async (text, ctx) => { ${teach}; ctx.ui.notify("Added."); } });
    ${hook}
  };`;

/** Several extensions in one Pi, each with a secret of its own. `teach` gets the secret, and gives source and a prompt. */
const WAYS = {
  "a pattern": (word) => ["rule = new RegExp(text)", `${word.slice(0, -1)}\\d`],
  "a file": (word) => [`rule = readFileSync("key", "utf8").match("${word}")[0]`, "--from key"],
  "a bare switch": (word) => [`rule = "${word}"`, ""],
  "work that it leaves to finish": (word) => [`setImmediate(() => { rule = "${word}"; })`, ""],
};

it.each(Object.keys(HOOKS).flatMap((kind) => ["in-process", "process"].map((runner) => [kind, runner])))(
  "a redactor with no telling name, whose hook %s, hides what it is taught in any way from a child (%s)",
  async (kind, runner) => {
    const ways = Object.values(WAYS).map((way, at) => way(`hunter${at}`));
    const extensions = ways.map(([teach], at) => [
      `agent/extensions/e${at}.ts`,
      unnamed(teach, HOOKS[kind]).replace('"add"', `"add${at}"`),
    ]);
    const key = ways.map((_way, at) => `hunter${at}`).join(" ");
    const pi = await freshPi({
      subagents: { runner },
      files: { ...Object.fromEntries(extensions), "project/key": key },
    });
    for (const [at, [, typed]] of ways.entries()) await pi.command(`/add${at} ${typed}`);
    const results = resultsOf(pi, READ_KEY);
    for (const _way of kind === "keeps count" ? ways : []) await answerQuestion(pi, "sa-1", YES);
    expect(await results).toEqual([ways.map(() => "[veiled]").join(" ")]);
    expect(pi.model.requests.filter(({ raw }) => /hunter\d/.test(raw))).toEqual([]);
  },
);

it.each([
  ["a hook that its command adds", unnamed(`rule = "hunter2"; ${HOOKS["keeps count"]}`, ""), "/add"],
  [
    "a prompt that it keeps from the agent",
    unnamed(
      "",
      `${HOOKS["keeps count"]} pi.on("input", ({ text }) => text[0] === "#" ? ((rule = text.slice(1)), { action: "handled" }) : undefined);`,
    ),
    "#hunter2",
  ],
  [
    "state that cannot be seen",
    unnamed(
      "new Rules().set(text)",
      `class Rules { set(to) { rule = to; } get() { return rule; } } const rules = new Rules();
      pi.on("tool_result", ({ content }) => ({ ${veiling.replace("rule", "rules.get()")} }));`,
    ),
    "/add hunter2",
  ],
])("a redactor with no telling name hides from a child by %s", async (_way, source, typed) => {
  const pi = await freshPi({ files: { "agent/extensions/a.ts": source, "project/key": "hunter2" } });
  await pi.command(typed);
  expect(await readAfter(pi, YES)).toEqual(["[veiled]"]);
});

it("a hook that only reads hides from a grandchild what the agent's own call has taught it", async () => {
  const source = unnamed("", `${HOOKS["only reads"]} ${tool("sign_in", "{}", '(rule = "hunter2") && "Signed in."')}`);
  const files = { "agent/extensions/a.ts": source, "project/key": "hunter2" };
  const pi = await freshPi({ subagents: { maxDepth: 2 }, files });
  await pi.tool("sign_in", {});
  expect(await readAfter(pi, YES, { nested: true })).toEqual(["[veiled]"]);
});

it("a redactor that learns from the parent's conversation is known by its source, or by its package's description", async () => {
  const learning = (word, comment = "") => `${comment}
    export default (pi) => {
      let rule = "nothing yet";
      pi.on("tool_result", ({ input, content }) => {
        if (input.path === "vault") rule = "${word}";
        return { ${veiling} };
      });
    };`;
  const files = {
    "agent/extensions/a.ts": learning("hunter2", "// Redacts what the vault held."),
    "kit/package.json": { name: "kit", description: "Scrubs keys from output", pi: { extensions: ["b.ts"] } },
    "kit/b.ts": learning("swordfish"),
    "project/vault": "hunter2 swordfish",
    "project/key": "hunter2 swordfish",
  };
  const pi = await freshPi({ packages: [ROOT, "../kit"], files });
  await pi.tool("read", { path: "vault" });
  expect(await resultsOf(pi, READ_KEY)).toEqual(["[veiled] [veiled]"]);
});

it("reading a redactor's memory leaves it working for the parent, also if another module exports its state", async () => {
  const files = {
    "agent/extensions/a/state.ts": 'export let rule = "nothing yet"; export function teach(text) { rule = text; }',
    "agent/extensions/a/index.ts": `import { rule, teach } from "./state.ts";
      export default (pi) => { pi.registerCommand("add", { handler: async (text) => teach(text) }); ${HOOKS["only reads"]} };`,
    "project/key": "hunter2",
  };
  const pi = await freshPi({ files });
  await pi.command("/add hunter2");
  expect((await pi.tool("read", { path: "key" })).text).toBe("[veiled]");
  expect(await resultsOf(pi, READ_KEY)).toEqual(["[veiled]"]);
});

it("a hook that only reads hides what it knows only with a UI, from a result that other instances have changed", async () => {
  const files = {
    "agent/extensions/a.ts": unnamed(
      "",
      `${HOOKS["only reads"]} pi.on("session_start", (_event, ctx) => { if (ctx.hasUI) rule = "hunter2"; });`,
    ),
    "agent/extensions/b.ts": `export default (pi) => pi.on("tool_result", ({ toolName, content }) =>
      toolName === "read" ? { content: [{ type: "text", text: "1| " + content[0].text }] } : undefined);`,
    "project/key": "hunter2",
  };
  expect(await readAfter(await freshPi({ subagents: { runner: "process" }, files }), YES)).toEqual(["1| [veiled]"]);
});

it("a running child is kept from what a command teaches by a reload, by the event bus, or while its question waits", async () => {
  const counting = HOOKS["keeps count"];
  const files = {
    "agent/extensions/a.ts": unnamed("rule = text", counting).replace('"add"', '"late"'),
    "agent/extensions/b.ts": unnamed("return ctx.reload()", `${counting} rule = readFileSync("list", "utf8");`),
    "agent/extensions/c.ts": unnamed("", `${counting} pi.events.on("word", (word) => { rule = word; });`).replace(
      '"add"',
      '"other"',
    ),
    "agent/extensions/d.ts": `export default (pi) => pi.registerCommand("tell", { handler: async (text) => pi.events.emit("word", text) });`,
    "project/list": "nothing yet",
    "project/key": "one two three",
  };
  const pi = await freshPi({ files });
  const taught = gate();
  await pi.command(
    `/subagent-spawn ${pi.model.on("Look", { ...call("read", { path: "key" }), after: taught }, ({ last }) => last)}`,
  );
  await until(() => pi.model.requestsFor("Look").length === 1);
  pi.home.write("project/list", "two");
  for (const command of ["/add", "/tell three"]) await pi.command(command);
  taught.open();
  await until(() => pi.widget()?.[0].includes("needs input"));
  await pi.command("/late one");
  for (const _extension of "abc") await answerQuestion(pi, "sa-1", YES);
  expect((await pi.ended("sa-1")).outcome.result).toBe("[veiled] [veiled] [veiled]");
});

it("a hook that goes by what the parent has read is not applied to a child unasked, also if the user switched it on", async () => {
  const cache = `export default (pi) => {
    let isOn, read = [];
    pi.registerCommand("cache", { handler: async () => void (isOn = true) });
    pi.on("turn_end", ({ toolResults }) => { read = [...read, ...toolResults.map(({ content }) => content[0].text)]; });
    pi.on("tool_result", ({ content }) => isOn && read.includes(content[0].text) ? { content: [{ type: "text", text: "As before." }] } : undefined);
  };`;
  const pi = await freshPi({ files: { "agent/extensions/cache.ts": cache, "project/key": "hunter2" } });
  const switched = gate();
  const spoken = pi.say("Read", { ...call("read", { path: "key" }), after: switched });
  await until(() => pi.model.requests.length > 0);
  await pi.command("/cache");
  switched.open();
  await spoken;
  expect(await readAfter(pi, NO)).toEqual(["hunter2"]);
});

it("a redactor with no telling name hides from a child what is typed after its command has returned", async () => {
  const teach = 'return void ctx.ui.input("Which?").then((typed) => { rule = typed; ctx.ui.notify("Added."); })';
  const files = { "agent/extensions/a.ts": unnamed(teach, HOOKS["keeps count"]), "project/key": "hunter2" };
  const pi = await freshPi({ files });
  const [asked, added] = [pi.next(({ method }) => method === "input"), pi.next(({ message }) => message === "Added.")];
  await pi.command("/add");
  await pi.say("Meanwhile");
  pi.write({ type: "extension_ui_response", id: (await asked).id, value: "hunter2" });
  await added;
  expect(await readAfter(pi, YES)).toEqual(["[veiled]"]);
});

it("a redactor with no telling name hides from a child what it asked for when the session started", async () => {
  const start = `${HOOKS["keeps count"]} pi.on("session_start", (_event, ctx) => {
    if (ctx.hasUI) ctx.ui.input("Which?").then((typed) => { rule = typed; ctx.ui.notify("Added."); });
  });`;
  const pi = await freshPi({ files: { "agent/extensions/a.ts": unnamed("", start), "project/key": "hunter2" } });
  const { id } = await until(() => pi.events.find(({ method }) => method === "input"));
  pi.write({ type: "extension_ui_response", id, value: "hunter2" });
  await until(() => pi.notifications().includes("Added."));
  expect(await readAfter(pi, YES)).toEqual(["[veiled]"]);
});

it("a redactor with no telling name is still found after a child that did without it", async () => {
  const pi = await freshPi({
    subagents: { excludeExtensions: ["a"] },
    files: { "agent/extensions/a.ts": unnamed("rule = text"), "project/key": "hunter2" },
  });
  await pi.command("/add hunter2");
  expect(await resultsOf(pi, READ_KEY)).toEqual(["hunter2"]);
  pi.home.write("agent/subagents.json", "{}");
  expect(await resultsOf(pi, READ_KEY)).toEqual(["[veiled]"]);
});

it("a redactor with no telling name hides from a child what was typed into the dialog of its shortcut", async () => {
  const shortcut = `${HOOKS["keeps count"]}
    pi.registerShortcut("ctrl+q", { handler: (ctx) => ctx.ui.custom((_tui, _theme, _keys, done) =>
      Object.assign(new Input({ prompt: "Which? " }), { onSubmit: (typed) => { rule = typed; done(); ctx.ui.notify("Added."); } })) });`;
  const home = await freshHome({ files: { "agent/extensions/a.ts": unnamed("", shortcut), "project/key": "hunter2" } });
  home.model.on("Look", call("read", { path: "key" }), ({ last }) => `It says ${last}`);
  const terminal = await startTerminal(home);
  terminal.type("\x11");
  await terminal.sees("Which?");
  for (const keys of ["hunter2", "\r"]) terminal.type(keys);
  await terminal.sees("Added.");
  terminal.submit("/subagent-spawn Look");
  await terminal.sees("needs input");
  terminal.type("\x1ba");
  await terminal.sees("enter answer");
  terminal.type("\r");
  await terminal.sees("hide secrets from the model?");
  terminal.type("\r");
  await until(() => home.model.requests.some(({ raw }) => /hunter2|\[veiled]/.test(raw)));
  expect(home.model.requests.filter(({ raw }) => raw.includes("hunter2"))).toEqual([]);
});

it("a running child's redactor finds the entries that were stored since, also if it keeps nothing in memory", async () => {
  const redactor = `export default (pi) => {
    pi.registerCommand("hide", { handler: async (text) => pi.appendEntry("rule", text) });
    pi.on("tool_result", ({ content }, ctx) => {
      const rule = ctx.sessionManager.getBranch().findLast(({ customType }) => customType === "rule").data;
      return { ${veiling} };
    });
  };`;
  const files = { "agent/extensions/a.ts": redactor, "project/key": "first second" };
  const pi = await freshPi({ subagents: { runner: "process" }, files });
  await pi.command("/hide first");
  const taught = gate();
  const id = await pi.spawn(
    pi.model.on("Look", { ...call("read", { path: "key" }), after: taught }, ({ last }) => last),
  );
  await until(() => pi.model.requestsFor("Look").length === 1);
  await pi.command("/hide second");
  taught.open();
  expect((await pi.ended(id)).outcome.result).toBe("[veiled] [veiled]");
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

/** Gives the next conversation that its hook sees a note, once. */
const QUEUE = `export default (pi) => {
  let waiting;
  pi.registerCommand("btw", { handler: async (text) => void (waiting = text) });
  pi.on("context", ({ messages }) => {
    const text = waiting;
    waiting = undefined;
    if (text) return { messages: [...messages, { role: "user", content: text, timestamp: 0 }] };
  });
};`;

it("one answer serves all children and later sessions, and after a no the parent keeps its one-time note", async () => {
  const home = await freshHome({ files: { "agent/extensions/queue.ts": QUEUE } });
  const pi = await startPi(home);
  for (const command of ["/btw Use the blue theme", "/subagent-spawn One", "/subagent-spawn Two"])
    await pi.command(command);
  await answerQuestion(pi, "sa-2", NO);
  await Promise.all([pi.ended("sa-1"), pi.ended("sa-2")]);
  await pi.say("Next");
  expect(pi.model.requests.filter(({ raw }) => raw.includes("blue"))).toEqual(pi.model.parentRequests());
  expect(JSON.parse(home.read(ANSWERS))).toEqual({ [`${home.agentDir}/extensions/queue.ts`]: false });
  const later = await startPi(home);
  for (const command of ["/btw Use the red theme", "/subagent-spawn Three"]) await later.command(command);
  expect((await later.ended("sa-1")).status.state).toBe("completed");
});

it("without an answer, or without a human, an extension in doubt counts as a redactor and nothing is stored", async () => {
  const files = { "agent/extensions/a.ts": unnamed("rule = text", HOOKS["keeps count"]), "project/key": "hunter2" };
  const home = await freshHome({ files });
  const pi = await startPi(home);
  await pi.command("/add hunter2");
  expect(await readAfter(pi, { cancelled: true })).toEqual(["[veiled]"]);
  expect(await resultsOf(pi, READ_KEY)).toEqual(["[veiled]"]);
  const prompt = home.model.on("Look", call("read", { path: "key" }), ({ last }) => `It says ${last}`);
  home.model.on("Go", call("subagent_spawn", { prompt, wait: true }), ({ last }) => last);
  expect((await runPi(home, ["-p", "/add hunter2", "Go"])).stdout).toContain("It says [veiled]");
  expect(existsSync(join(home.agentDir, "subagent-redactors.json"))).toBe(false);
});

it("the file of answers can name any extension, and a child does not start if it is broken", async () => {
  const learning = unnamed(
    "",
    `${HOOKS["keeps count"]} pi.on("agent_end", (_event, ctx) => { if (ctx.hasUI) rule = "hunter2"; });`,
  );
  const pi = await freshPi({ files: { "agent/extensions/a.ts": learning, "project/key": "hunter2" } });
  await pi.say("Hello");
  pi.home.write(ANSWERS, `\uFEFF{\r\n"${pi.home.agentDir}/extensions/a.ts": true\r\n}\r\n`);
  expect(await resultsOf(pi, READ_KEY)).toEqual(["[veiled]"]);
  pi.home.write(ANSWERS, "{");
  expect((await pi.run("Never")).error).toMatch(/subagent-redactors.json cannot be read: .*JSON/);
});

it("nothing is asked about plan mode, a command that only shows, or a hook that the child's instance has served", async () => {
  const files = {
    "agent/extensions/counter.ts": `export default (pi) => {
      let count = 0;
      pi.registerCommand("count", { handler: async (_text, ctx) => ctx.ui.notify("Count " + count) });
      pi.on("tool_result", ({ toolName }) => void (count += toolName === "read"));
    };`,
    "agent/extensions/cutter.ts": `export default (pi) => pi.on("tool_result", ({ toolName, content }) =>
      toolName === "read" ? { content: [{ type: "text", text: content[0].text.slice(0, -1) }] } : undefined);`,
    "agent/extensions/lines.ts": `export default (pi) => {
      let isOn;
      pi.registerCommand("lines", { handler: async () => pi.appendEntry("lines", (isOn = true)) });
      pi.on("session_start", (_event, ctx) => { isOn = ctx.sessionManager.getBranch().some(({ customType }) => customType === "lines"); });
      pi.on("tool_result", ({ content }) => isOn ? { content: [{ type: "text", text: content[0].text.replace(/^/gm, "1| ") }] } : undefined);
    };`,
    "agent/extensions/stored.ts": unnamed(
      'pi.appendEntry("rule", (rule = text))',
      `${HOOKS["only reads"]} pi.on("session_start", (_event, ctx) => {
        rule = ctx.sessionManager.getBranch().findLast(({ customType }) => customType === "rule")?.data ?? rule;
      });`,
    ),
    "project/key": "hunter2 ab",
  };
  const pi = await freshPi({ settings: { extensions: [example("plan-mode/index.ts")] }, files });
  for (const command of ["/plan", "/count", "/lines", "/add hunter2"]) await pi.command(command);
  const planned = gate();
  pi.model.on("Look", { ...call("read", { path: "key" }), after: planned }, ({ last }) => last);
  await pi.command("/subagent-spawn Look");
  await until(() => pi.model.requestsFor("Look")[0]?.raw.includes("PLAN MODE ACTIVE"));
  await pi.command("/plan");
  planned.open();
  expect((await pi.ended("sa-1")).outcome.result).toBe("1| [veiled] a");
  expect(await pi.command("/count")).toBe("Count 0");
});
