// Measures this package beside its peers: real Pi, the scripted model, interleaved rounds, medians. Linux only.
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { NEVER } from "../test/support/model.ts";
import { startPi } from "../test/support/pi.ts";
import { range } from "../test/support/random.ts";
import { until } from "../test/support/until.ts";
import { CONTENDERS, EQUIPMENT, homeFor, stopAll, WITH_CONTEXT_HOOK } from "./contenders.ts";
import { cpuMs, figure, machine, median, printTable, residentMb } from "./measure.ts";
import { measureTerminal } from "./terminal.ts";
import { costOfSiblings, requestsToAnswer, uncachedBytesOfFiveForks } from "./tokens.ts";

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
    return { calls: names.map((name) => spawn(name)), after: sleep(MODEL_MS) };
  });
  await until(() => names.every((name) => arrivals.has(name)), undefined, 180_000);
  return Math.max(...names.map((name) => arrivals.get(name))) - asked.answeredAt;
}

/** The package alone: what it costs a Pi that spawns nothing. */
async function measureAlone(home, note) {
  for (const _ of range(START_UPS)) {
    const pi = await startPi(home);
    note("cpu", cpuMs(pi.pid));
    await pi.say("Hello", "Hello.");
    note("bytes", Buffer.byteLength(home.model.requests.at(-1).raw));
    await stopAll(pi);
  }
}

/** Children with all tools, beside a web extension and two guards. */
async function measureChildren(home, spawn, note) {
  for (const start of range(START_UPS)) {
    const pi = await startPi(home);
    await pi.say("Hello", "Hello.");
    note("first", await timeSpawns(pi, spawn, 1));
    if (start === 0) {
      for (const _ of range(5)) note("later", await timeSpawns(pi, spawn, 1));
      note("sixteen", await timeSpawns(pi, spawn, 16));
      await sleep(500);
      note(
        "memory",
        home.processes().reduce((sum, { pid }) => sum + residentMb(pid), 0),
      );
    }
    await stopAll(pi);
  }
}

async function measureWithContextHook(home, spawn, note) {
  const pi = await startPi(home);
  await pi.say("Hello", "Hello.");
  for (const _ of range(5)) note("contextHook", await timeSpawns(pi, spawn, 1));
  await stopAll(pi);
}

const names = options.only?.split(",") ?? Object.keys(CONTENDERS);
const samples = new Map();
const noteFor = (name) => (measure, value) =>
  samples.set(`${name} ${measure}`, [...(samples.get(`${name} ${measure}`) ?? []), value]);
for (const name of names.filter((name) => name !== "bare")) {
  noteFor(name)("forks", await uncachedBytesOfFiveForks(name));
  noteFor(name)("blocking", await requestsToAnswer(name, true));
  noteFor(name)("background", await requestsToAnswer(name, false));
}
const contenders = await Promise.all(
  names.map(async (name) => ({
    name,
    alone: await homeFor(name),
    equipped: await homeFor(name, EQUIPMENT),
    hooked: await homeFor(name, WITH_CONTEXT_HOOK),
  })),
);
const homes = contenders.flatMap(({ alone, equipped, hooked }) => [alone, equipped, hooked]);
try {
  // The first start fills each home's transpile cache.
  for (const home of homes) await stopAll(await startPi(home));
  for (const index of range(Number(options.rounds))) {
    console.error(`Round ${index + 1} of ${options.rounds}`);
    for (const at of contenders.keys()) {
      const { name, alone, equipped, hooked } = contenders[(at + index) % contenders.length];
      await measureAlone(alone, noteFor(name));
      if (name === "bare") continue;
      await measureChildren(equipped, CONTENDERS[name].spawn, noteFor(name));
      await measureWithContextHook(hooked, CONTENDERS[name].spawn, noteFor(name));
      for (const place of ["checkout", "worktrees"]) {
        const { bytes, lastStartMs } = await costOfSiblings(name, place === "worktrees");
        noteFor(name)(`${place} bytes`, bytes);
        noteFor(name)(`${place} start`, lastStartMs);
      }
    }
  }
} finally {
  for (const home of homes) await home.close();
}

const PEERS = ["tintinweb", "pi-subagents"];
const of = (name, measure) => median(samples.get(`${name} ${measure}`) ?? []);
const verdict = (value, limit) => (value <= limit ? "met" : "MISSED");
const columns = (measure, less = 0) =>
  ["ours", ...PEERS].map((name) => figure(of(name, measure) && of(name, measure) - less));
const bestPeer = (measure) => Math.min(...PEERS.map((name) => of(name, measure) ?? Number.POSITIVE_INFINITY));
const ratioRow = (title, measure, limit, base = bestPeer(measure), baseName = "the best peer") => {
  const ratio = of("ours", measure) / base;
  return [
    title,
    ...columns(measure),
    `${ratio.toPrecision(ratio < 1 ? 2 : 3)}× ${baseName}`,
    limit ? `≤ ${limit}×: ${verdict(ratio, limit)}` : "",
  ];
};
const added = of("ours", "bytes") - of("bare", "bytes");
const { toWidget, idleEcho, busyEcho } = await measureTerminal();

console.log(`${machine()}; ${options.rounds} rounds\n`);
printTable(
  ["Measure", "This package", ...PEERS, "Result", "Target"],
  [
    ratioRow("A session's first child starts (ms)", "first", 0.5),
    ratioRow("A later child starts (ms)", "later", 0.5),
    ratioRow("16 children start at once (ms)", "sixteen", 0.5),
    ratioRow(
      "A child starts beside a context extension (ms)",
      "contextHook",
      1,
      of("tintinweb", "contextHook"),
      "tintinweb",
    ),
    ratioRow("Memory with 22 live children (MB)", "memory", 1),
    ratioRow("Uncached bytes of five forks of 100,000 tokens", "forks", 0.02),
    ratioRow("Uncached bytes of eight siblings with a 40 KB AGENTS.md", "checkout bytes", 0.25),
    ratioRow("The same in worktrees", "worktrees bytes", 0.25),
    ratioRow("The last of the eight asks, if a first token takes a second (ms)", "checkout start"),
    ratioRow("The same in worktrees", "worktrees start"),
    ratioRow("The parent's requests to an answer, blocking", "blocking"),
    ratioRow("The same in the background", "background"),
    ratioRow("Pi's start-up CPU (ms)", "cpu", 1.25, of("bare", "cpu"), "a bare Pi"),
    [
      "Bytes added to each parent request",
      ...columns("bytes", of("bare", "bytes")),
      "",
      `≤ 5,500: ${verdict(added, 5500)}`,
    ],
    ["Last token to the widget (ms)", figure(toWidget), "", "", "", `< 50: ${verdict(toWidget, 50)}`],
    [
      "Key echo while 16 children run commands and stream, p95 (ms)",
      ...[
        figure(busyEcho),
        "",
        "",
        `${figure(idleEcho)} when idle`,
        `≤ idle + 16: ${verdict(busyEcho - idleEcho, 16)}`,
      ],
    ],
  ],
);
