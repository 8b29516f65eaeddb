// Runs 2,000 children with random failures, cancels and timeouts through one real Pi, and checks what is left.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { makeHome } from "../test/support/home.ts";
import { call, NEVER } from "../test/support/model.ts";
import { startPi } from "../test/support/pi.ts";
import { range, seeded } from "../test/support/random.ts";
import { until } from "../test/support/until.ts";
import { figure, machine } from "./measure.ts";

const ROUNDS = 40;
const PER_ROUND = 50;
const FILE_BYTES = 40_000;
const PROBE = `export default (pi) => pi.registerCommand("probe", { handler: async (_args, ctx) => {
  gc();
  const listeners = [process, process.stdin].flatMap((source) => source.eventNames().map((name) => source.listenerCount(name)));
  ctx.ui.notify(JSON.stringify({ heap: process.memoryUsage().heapUsed, listeners: listeners.reduce((a, b) => a + b) }));
} });`;

const random = seeded(Number(process.argv[2] ?? 1));
// An agent with an extension of its own gets a process of its own.
const SEPARATE = "---\ndescription: Runs in a process.\nextensions: builtin:mcp\n---\nDo the task.";
const files = {
  "agent/agents/separate.md": SEPARATE,
  "agent/extensions/probe.ts": PROBE,
  "project/big.txt": `${"x".repeat(99)}\n`.repeat(FILE_BYTES / 100),
};
const home = await makeHome({ subagents: { maxConcurrent: 8 }, settings: { compaction: { enabled: false } }, files });
home.env.NODE_OPTIONS = "--expose-gc";
home.model.records = false;

const FATES = { completed: "Fine.", failed: { status: 400 }, cancelled: NEVER, timed_out: NEVER };
for (const [state, end] of Object.entries(FATES))
  home.model.on(state, ({ messages }) => (messages.at(-1).role === "tool" ? end : call("read", { path: "big.txt" })));

try {
  const pi = await startPi(home);
  const expected = new Map();
  const probes = [];
  async function probe() {
    // Longer than an idle connection is kept.
    await sleep(8000);
    const { heap, listeners } = JSON.parse(await pi.command("/probe"));
    probes.push({ heap, listeners, descriptors: readdirSync(`/proc/${pi.pid}/fd`).length, children: expected.size });
  }

  for (const round of range(ROUNDS)) {
    const subagents = range(PER_ROUND).map(() => {
      const prompt = random.pick(["completed", "completed", ...Object.keys(FATES)]);
      return {
        prompt,
        tools: random.chance(0.04) ? "full-tools" : "read-only",
        ...(random.chance(0.04) && { agent: "separate" }),
        timeoutMs: prompt === "timed_out" ? random.int(1, 200) : 0,
      };
    });
    const { accepted } = await pi.tool("subagent_batch", { subagents });
    for (const { id, index } of accepted) expected.set(id, subagents[index].prompt);
    for (const { id } of accepted.filter(({ id }) => expected.get(id) === "cancelled")) {
      await sleep(random.int(0, 80));
      await pi.command(`/subagent-cancel ${id}`);
    }
    await pi.command("/subagent-wait");
    await pi.tool("subagent_wait", { ids: accepted.map(({ id }) => id) });
    if (round === ROUNDS / 4 - 1) await probe();
  }
  await until(
    () => home.processes().length === 1,
    () => "the last child's processes to go",
  );
  await probe();

  const ids = [...expected.keys()].sort();
  const ends = pi.entries("subagent_milestone").filter(({ event }) => event !== "accepted");
  const notes = (await pi.request("get_messages")).messages.filter(({ customType }) => customType === "subagent_note");
  assert.equal(ids.length, ROUNDS * PER_ROUND);
  assert.deepEqual(ends.map(({ status, event }) => [status.id, event]).sort(), [...expected].sort());
  assert.deepEqual(
    pi
      .entries("subagent_notice")
      .flatMap(({ outcomes }) => outcomes.map(({ id }) => id))
      .sort(),
    ids,
  );
  assert.deepEqual(notes.flatMap(({ content }) => content.match(/(?<=^- )sa-\d+/gm) ?? []).sort(), ids);
  assert.equal((await pi.tool("subagent_clear")).cleared.length, ids.length);
  const [early, late] = probes;
  const bytesPerChild = (late.heap - early.heap) / (late.children - early.children);
  console.log(`${machine()}\n${ids.length} children: each ended as scripted, and was shown once, told once and read.`);
  console.log(
    `Descriptors ${early.descriptors} → ${late.descriptors}, listeners ${early.listeners} → ${late.listeners}, no process left.`,
  );
  console.log(
    `Heap growth per child: ${figure(bytesPerChild / 1000)} KB, against a transcript of ${FILE_BYTES / 1000} KB.`,
  );
  assert.ok(
    late.descriptors <= early.descriptors && late.listeners <= early.listeners,
    "descriptors or listeners grew",
  );
  assert.ok(bytesPerChild < FILE_BYTES / 4, "memory grows with transcripts");
  assert.equal(pi.stderr(), "");
} finally {
  await home.close();
}
