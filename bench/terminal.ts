// The two measures that need a real terminal.
import { setTimeout as sleep } from "node:timers/promises";
import { gate } from "../test/support/model.ts";
import { range } from "../test/support/random.ts";
import { startTerminal } from "../test/support/terminal.ts";
import { until } from "../test/support/until.ts";
import { EQUIPMENT, homeFor } from "./contenders.ts";
import { median, percentile } from "./measure.ts";

const TOKEN_GAP_MS = 20;
const TOKENS_PER_TURN = 50;

async function echoTimes(terminal) {
  const times = [];
  for (const _ of range(4)) {
    let typed = "»";
    terminal.type(typed);
    for (const key of "abcdefghijklmnopqrstuvwxyz".repeat(2)) {
      await sleep(37);
      typed += key;
      const start = performance.now();
      terminal.type(key);
      times.push((await terminal.timeOf(typed)) - start);
    }
    terminal.type("\x15");
    await terminal.seesNo("»");
  }
  return times;
}

export async function measureTerminal() {
  const home = await homeFor("ours", EQUIPMENT);
  try {
    const terminal = await startTerminal(home);
    const idleEcho = percentile(await echoTimes(terminal), 0.95);

    const toWidget = [];
    for (const index of range(15)) {
      const held = gate();
      const task = home.model.on(`Finish ${index}.`, { text: "Done", after: held });
      terminal.submit(`/subagent-spawn ${task}`);
      const [request] = await until(() => home.model.requestsFor(task)[0] && home.model.requestsFor(task));
      await sleep(400);
      held.open();
      toWidget.push((await terminal.timeOf(`${index + 1} unread`)) - request.answeredAt);
    }

    async function* tokens() {
      for (const _ of range(TOKENS_PER_TURN)) yield await sleep(TOKEN_GAP_MS, "word ");
    }
    // Each command is another, or the child would be ended as a loop.
    let commands = 0;
    home.model.records = false;
    home.model.otherwise = () => ({
      text: tokens(),
      calls: [["bash", { command: `seq ${++commands} ${commands + 500}` }]],
    });
    terminal.submit(
      `/subagent-batch --tools full-tools ${range(16)
        .map((index) => `Stream ${index}`)
        .join(" | ")}`,
    );
    await terminal.sees("16 running");
    await sleep(1000);
    return { toWidget: median(toWidget), idleEcho, busyEcho: percentile(await echoTimes(terminal), 0.95) };
  } finally {
    await home.close();
  }
}
