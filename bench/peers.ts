// Measures this package beside its peers: real Pi, the scripted model, interleaved rounds, medians. Linux only.
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { call, NEVER } from "../test/support/model.ts";
import { startPi } from "../test/support/pi.ts";
import { range } from "../test/support/random.ts";
import { until } from "../test/support/until.ts";
import { setUpContenders } from "./contenders.ts";
import { cpuMs, figure, machine, median, printTable, residentMb } from "./measure.ts";
import { measureTerminal } from "./terminal.ts";

/** How long the parent's model takes to answer. No real one is quicker. */
const MODEL_MS = 300;
const START_UPS = 3;

const { values: options } = parseArgs({
  options: { rounds: { type: "string", default: "7" }, only: { type: "string" } },
});
let tasks = 0;

/** From the end of the reply that holds the tool calls, to the last child's first request. The children stay live. */
async function timeSpawns(pi, spawn, count) {
  const { model } = pi;
  const names = range(count).map(() => `child-task-${++tasks}.`);
  const arrivals = new Map();
  model.otherwise = ({ said, at, messages }) => {
    const name = messages.every(({ role }) => role !== "assistant") && /child-task-\d+\./.exec(said.join())?.[0];
    if (name && !arrivals.has(name)) arrivals.set(name, at);
    return name ? NEVER : "OK.";
  };
  let asked;
  await pi.say(`Start ${tasks}`, (request) => {
    asked = request;
    return { calls: names.map(spawn), after: sleep(MODEL_MS) };
  });
  await until(() => names.every((name) => arrivals.has(name)), undefined, 180_000);
  return Math.max(...names.map((name) => arrivals.get(name))) - asked.answeredAt;
}

async function stopAll(pi) {
  await pi.stop();
  // A peer's children outlive their parent.
  for (const { pid } of pi.home.processes()) {
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It has just ended.
    }
  }
  await until(() => pi.home.processes().length === 0);
}

async function round({ name, home, spawn }, note) {
  for (const _ of range(START_UPS)) {
    const started = performance.now();
    const pi = await startPi(home);
    note("cpu", cpuMs(pi.pid));
    await pi.say("Hello", "Hello.");
    const request = home.model.requests.at(-1);
    note("bytes", Buffer.byteLength(request.raw));
    if (spawn) note("first", await timeSpawns(pi, spawn, 1));
    else note("process", request.at - started);
    await stopAll(pi);
  }
  if (!spawn) return;
  const pi = await startPi(home);
  await timeSpawns(pi, spawn, 1);
  for (const _ of range(5)) note("later", await timeSpawns(pi, spawn, 1));
  note("sixteen", await timeSpawns(pi, spawn, 16));
  await sleep(500);
  note(
    "memory",
    home.processes().reduce((sum, { pid }) => sum + residentMb(pid), 0),
  );
  if (name === "ours") {
    const inOwnProcess = (prompt) => call("subagent_spawn", { prompt, tools: "full-tools" }).calls[0];
    await timeSpawns(pi, inOwnProcess, 1);
    await sleep(2500);
    note("process", await timeSpawns(pi, inOwnProcess, 1));
  }
  await stopAll(pi);
}

const contenders = await setUpContenders(options.only?.split(","));
const samples = new Map();
try {
  // The first start fills each home's transpile cache.
  for (const { home } of contenders) await stopAll(await startPi(home));
  for (const index of range(Number(options.rounds))) {
    console.error(`Round ${index + 1} of ${options.rounds}`);
    for (const at of contenders.keys()) {
      const contender = contenders[(at + index) % contenders.length];
      await round(contender, (measure, value) => {
        const key = `${contender.name} ${measure}`;
        samples.set(key, [...(samples.get(key) ?? []), value]);
      });
    }
  }
} finally {
  for (const { home } of contenders) await home.close();
}

const of = (name, measure) => median(samples.get(`${name} ${measure}`) ?? []);
const verdict = (value, limit) => (value <= limit ? "met" : "MISSED");
const columns = (measure, less = 0) =>
  ["ours", "tintinweb", "pi-subagents", "bare"].map((name) => figure(of(name, measure) && of(name, measure) - less));
const ratioRow = (title, measure, base, limit) => {
  const ratio = of("ours", measure) / of(base, measure);
  return [title, ...columns(measure), `${ratio.toFixed(2)}× ${base}`, `≤ ${limit}×`, verdict(ratio, limit)];
};
const added = of("ours", "bytes") - of("bare", "bytes");
const { toWidget, idleEcho, busyEcho } = await measureTerminal();

console.log(`${machine()}; ${options.rounds} rounds\n`);
printTable(
  ["Measure", "This package", "tintinweb", "pi-subagents", "Bare Pi", "Result", "Target", ""],
  [
    ratioRow("Tool call to the child's first request (ms)", "later", "tintinweb", 0.5),
    ratioRow("The same for a session's first child (ms)", "first", "tintinweb", 1),
    ratioRow("16 children at once (ms)", "sixteen", "tintinweb", 0.5),
    ratioRow("Memory with 22 live children (MB)", "memory", "tintinweb", 1),
    ratioRow("A later child in its own process (ms)", "process", "bare", 0.5),
    ratioRow("Pi's start-up CPU (ms)", "cpu", "bare", 1.25),
    [
      "Bytes added to each parent request",
      ...columns("bytes", of("bare", "bytes")),
      figure(added),
      "≤ 4,500",
      verdict(added, 4500),
    ],
    ["Last token to the widget (ms)", figure(toWidget), "", "", "", figure(toWidget), "< 50", verdict(toWidget, 50)],
    [
      "Key echo while 16 children stream, p95 (ms)",
      figure(busyEcho),
      "",
      "",
      "",
      `${figure(idleEcho)} when idle`,
      "≤ idle + 16",
      verdict(busyEcho - idleEcho, 16),
    ],
  ],
);
