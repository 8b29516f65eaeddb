// Real extensions to load beside this package, and the loopback servers that they talk to.
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { ROOT } from "./home.ts";
import { call } from "./model.ts";
import { until } from "./until.ts";

export const example = (name) => join(ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions", name);
export const published = (name) => join(ROOT, "node_modules", name);
export const WEB_ACCESS = published("pi-web-access");

/** The cases of `resultsOf`'s `nested`. */
export const DEPTHS = [
  ["a child", false],
  ["a grandchild", true],
];

/** `/test-tools a b` switches off every other tool of the parent, as plan mode or `/tools` would. */
export const TOOL_SWITCH = {
  "agent/extensions/switch.ts":
    'export default (pi) => pi.registerCommand("test-tools", { handler: async (names) => pi.setActiveTools(names.split(" ")) });',
};

/** A stand-in for SearXNG that by default finds one page for each query, and the settings that point pi-web-access at it. */
export async function startSearchEngine(home, settings = {}, fixedResults = undefined) {
  const queries = [];
  const server = createServer((request, response) => {
    const query = new URL(request.url, "http://localhost").searchParams.get("q");
    queries.push(query);
    const results = fixedResults ?? [
      { title: `All about ${query}`, url: `${url}/page`, content: `Facts on ${query}.` },
    ];
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ results }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  home.write("agent/web-search.json", {
    provider: "searxng",
    searxngBaseUrl: url,
    ssrf: { allowRanges: ["127.0.0.0/8"] },
    ...settings,
  });
  home.onClose(() => void server.close().closeAllConnections());
  return queries;
}

/** An MCP server with a tool that is declared read-only and one that is not. Each answers with the server's pid. */
export const MCP_SERVER = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const tools = ["look", "wipe"].map((name) => ({ name, inputSchema: { type: "object" }, annotations: { readOnlyHint: name === "look" } }));
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "kb", version: "1" } },
    "tools/list": { tools },
    "tools/call": { content: [{ type: "text", text: "From MCP " + process.pid }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "No" } }) }));
});`;

export const MCP = {
  "agent/mcp.json": { mcpServers: { kb: { command: process.execPath, args: ["-e", MCP_SERVER] } } },
};

/** Answers a child's next question as the human would, and gives the question. */
export async function answerQuestion(pi, id, response) {
  // The widget may still be showing the question before this one.
  await until(
    async () =>
      pi.widget()?.[0].includes("needs input") && /needs input/.test(await pi.command(`/subagent-status ${id}`)),
  );
  const asked = pi.next(
    ({ type, method }) => type === "extension_ui_request" && ["select", "confirm"].includes(method),
  );
  const shown = pi.command(`/subagent-attach ${id}`);
  pi.write({ type: "extension_ui_response", id: (await asked).id, ...response });
  await shown;
  return asked;
}

/** A scripted child that makes these calls in one turn, and reports their results as a JSON list. */
export const reporting = (model, task, ...calls) =>
  model.on(task, { calls }, ({ messages }) =>
    JSON.stringify(
      messages
        .filter(({ role }) => role === "tool")
        .slice(-calls.length)
        .map(({ content }) => content.trim()),
    ),
  );

let tasks = 0;

/** The task itself, or with `nested` that of a child which hands it to a child of its own and repeats the reply. */
export const atDepth = (model, nested, prompt, options) =>
  nested
    ? model.on(`Delegate ${++tasks}`, call("subagent_spawn", { prompt, ...options, wait: true }), ({ last }) => last)
    : prompt;

/** Runs a child that makes these calls, and gives their results. With `nested`, a child of that child makes them. */
export async function resultsOf(pi, calls, { nested = false, ...options } = {}) {
  const task = reporting(pi.model, `Make the calls ${++tasks}`, ...calls);
  const spawn = { calls: [["subagent_spawn", { prompt: task, tools: options.tools, wait: true }]] };
  const relay = ({ last }) => /<subagent_output>\n(.*)/.exec(last)?.[1] ?? last;
  const done = await pi.run(nested ? pi.model.on(`Delegate ${tasks}`, spawn, relay) : task, options);
  if (!done.result?.startsWith("[")) throw new Error(done.error ?? done.result);
  return JSON.parse(done.result);
}

/** Source that registers a tool, whose result is the expression `text`. */
export const tool = (name, parameters, text) =>
  `pi.registerTool({ name: "${name}", label: "", description: "", parameters: { type: "object", properties: ${parameters} },
    execute: async () => ({ content: [{ type: "text", text: String(${text}) }] }) });`;
