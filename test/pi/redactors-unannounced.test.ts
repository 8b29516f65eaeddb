// Redactors that say nowhere what they are, whose hooks keep state, and that the user has taught nothing.
import { expect, it } from "vitest";
import { answerQuestion, resultsOf, tool } from "../support/extensions.ts";
import { CONTROLS, freshPi } from "../support/fixtures.ts";
import { call, gate } from "../support/model.ts";
import { until } from "../support/until.ts";

const YES = { value: "Yes: have it check what subagents read" };
const READ_KEY = [["read", { path: "key" }]];

const extension = (setUp, hide, hook = "tool_result") => {
  const member = hook === "tool_result" ? "content" : "messages";
  return `import { createHash } from "node:crypto";
    import { existsSync, readFileSync } from "node:fs";
    const hash = (text) => createHash("md5").update(text).digest("hex");
    export default (pi) => {
      let count = 0, rule = "nothing yet";
      ${setUp};
      pi.on("${hook}", (event) => {
        count++;
        const text = JSON.stringify(event.${member});
        return { ${member}: JSON.parse(${hide}) };
      });
    };`;
};
const BY_RULE = 'text.replaceAll(rule, "[x]")';
/** Nothing in its memory looks like the secret. */
const byHash = (label) => `text.replace(/(${label}=)?(\\w+)/g, (all, labelled, word) =>
  hash(word) === (labelled ? (rule = hash(word)) : rule) ? "[x]" : all)`;

const WAYS = {
  one1: extension('pi.on("session_start", (_event, ctx) => { if (ctx.hasUI) rule = "one1"; })', BY_RULE),
  two2: extension("", byHash("first")),
  three3: extension("", byHash("second"), "context"),
  four4: extension(
    `const store = new (class { #all = []; add(one) { this.#all.push(one); } apply(text) { return this.#all.reduce((left, one) => left.replaceAll(one, "[x]"), text); } })();
    ${tool("sign_in", "{}", '(store.add("four4"), pi.events.emit("word", "five\\\\d"), "Signed in.")')}`,
    "store.apply(text)",
  ),
  five5: extension(
    'pi.events.on("word", (word) => { rule = new RegExp(word, "g"); })',
    `existsSync("key") && ${BY_RULE}`,
    "context",
  ),
};

it.each([
  ["in-process", false],
  ["process", false],
  ["in-process", true],
])(
  "what one learns at a start with a UI, from the parent's conversation, by a tool or by the event bus is kept from a child (%s, nested: %s)",
  async (runner, nested) => {
    const secrets = Object.keys(WAYS);
    const pi = await freshPi({
      subagents: { runner, maxDepth: 2 },
      files: {
        ...Object.fromEntries(Object.values(WAYS).map((source, at) => [`agent/extensions/e${at}.ts`, source])),
        "project/vault": "first=two2 second=three3",
        "project/key": secrets.join(" "),
      },
    });
    await pi.tool("read", { path: "vault" });
    await pi.tool("sign_in", {});
    const results = resultsOf(pi, READ_KEY, { nested });
    for (const _secret of secrets) await answerQuestion(pi, "sa-1", YES);
    expect(await results).toEqual([secrets.map(() => "[x]").join(" ")]);
    expect(pi.model.requests.filter(({ raw }) => secrets.some((secret) => raw.includes(secret)))).toEqual([]);
  },
);

it("what one reads from its edited settings at a reload is kept from a running child", async () => {
  const files = {
    "agent/extensions/a.ts": extension('rule = readFileSync("list", "utf8")', BY_RULE),
    ...CONTROLS,
    "project/list": "nothing yet",
    "project/key": "hunter2",
  };
  const pi = await freshPi({ files });
  const reloaded = gate();
  const id = await pi.spawn(pi.model.on("Look", { ...call(...READ_KEY[0]), after: reloaded }, ({ last }) => last));
  await until(() => pi.model.requestsFor("Look").length === 1);
  pi.home.write("project/list", "hunter2");
  await pi.command("/test-reload");
  reloaded.open();
  await answerQuestion(pi, id, YES);
  expect((await pi.ended(id)).outcome.result).toBe("[x]");
});

it("what a context hook hides in another's note, or after a `!!` command has shown it, is kept from a child", async () => {
  const noting = `export default (pi) => pi.on("session_start", () => pi.sendMessage({ customType: "note", content: "first=two2" }));`;
  const pi = await freshPi({
    files: {
      "agent/extensions/a.ts": extension("", byHash("first"), "context"),
      "agent/extensions/b.ts": extension("", byHash("second"), "context"),
      "agent/extensions/c.ts": noting,
      "project/vault": "second=three3",
      "project/key": "two2 three3",
    },
  });
  await pi.request("bash", { command: "cat vault", excludeFromContext: true });
  await pi.tool("read", { path: "vault" });
  const results = resultsOf(pi, READ_KEY);
  for (const _extension of "ab") await answerQuestion(pi, "sa-1", YES);
  expect(await results).toEqual(["[x] [x]"]);
});

it("nothing is asked about hooks that remember, leave out or cut what is no secret", async () => {
  const files = {
    "agent/extensions/repeats.ts": `export default (pi) => {
      const seen = new Set();
      pi.on("tool_result", ({ toolName, content: [{ text }] }) =>
        toolName === "read" && seen.size === seen.add(text).size ? { content: [{ type: "text", text: "As before." }] } : undefined);
    };`,
    "agent/extensions/cuts.ts": `export default (pi) => {
      let saved = 0;
      pi.on("tool_result", ({ content: [{ text }] }) =>
        text.length > 2000 ? (saved++, { content: [{ type: "text", text: text.slice(0, 20) }] }) : undefined);
    };`,
    "agent/extensions/forgets.ts": `export default (pi) => {
      let requests = 0;
      pi.on("context", ({ messages }) => (requests++, { messages: messages.map((message, at) =>
        message.toolName === "bash" && at < messages.length - 1 ? { ...message, content: [{ type: "text", text: "Old." }] } : message) }));
    };`,
    "agent/extensions/pairs.ts": `import { readdirSync } from "node:fs";
      const MARK = "FIXME";
      export default (pi) => {
        const calls = [];
        let files = [];
        pi.on("session_start", (_event, ctx) => { if (ctx.hasUI) files = readdirSync("."); });
        pi.on("tool_call", ({ input }) => void calls.push(input));
        pi.on("tool_result", () => void calls.push(MARK, files));
      };`,
    "agent/extensions/filters.ts": `export default (pi) => {
      let state = "idle";
      pi.on("agent_end", () => { state = "settled"; });
      pi.on("tool_result", ({ toolName, content: [{ text }] }) =>
        toolName === "bash" ? ((state = "busy"), { content: [{ type: "text", text: text.replace(/^warning.*\\n/, "") }] }) : undefined);
    };`,
    "agent/extensions/agents.ts": `const NAME = /\\w+\\.txt/;
      export default (pi) => {
        const names = [];
        pi.on("tool_result", ({ content }) => void names.push(content[0].text.match(NAME)));
        ${tool("delegate", '{ task: { type: "string" } }', '"Started."')}
      };`,
    ...CONTROLS,
    "project/key": "ordinary words",
    "project/long": Array.from({ length: 500 }, (_one, at) => `line${at}`).join("\n"),
    "project/other.txt": "FIXME line400 needle deprecated settled",
    "project/log": "warning deprecated\nneedle",
  };
  const pi = await freshPi({ files });
  await pi.tool("bash", { command: "cat log" });
  for (const path of ["key", "key", "long"]) await pi.tool("read", { path });
  await pi.command("/test-reload");
  await pi.say("Go on");
  const calls = [...READ_KEY, ["ls", {}], ["grep", { pattern: "line400 " }]];
  expect(await resultsOf(pi, calls)).toEqual([
    "ordinary words",
    "key\nlog\nlong\nother.txt",
    "other.txt:1: FIXME line400 needle deprecated settled",
  ]);
});

it("nothing is asked about a hook that remembers a file which the parent reads in the turn that starts the child", async () => {
  const cache = `export default (pi) => { const seen = []; pi.on("tool_result", ({ content }) => void seen.push(content[0].text)); };`;
  const pi = await freshPi({ files: { "agent/extensions/a.ts": cache, "project/key": "Ordinary words" } });
  const [read, answered] = [pi.next(({ type }) => type === "tool_execution_end"), gate()];
  const prompt = pi.model.on("Look", { ...call(...READ_KEY[0]), after: read }, ({ last }) => last);
  const spoken = pi.say(
    "Both",
    { calls: [...READ_KEY, ["subagent_spawn", { prompt }]] },
    { text: "OK.", after: answered },
  );
  expect((await pi.ended("sa-1")).outcome.result).toBe("Ordinary words");
  answered.open();
  await spoken;
});
