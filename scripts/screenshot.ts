// Makes the README's picture from the real screen of the demo.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { startTerminal } from "../test/support/terminal.ts";
import { ANSWERS, OPENING, storyHome } from "./story.ts";
import { svgOf } from "./svg.ts";

const home = await storyHome(1, { theme: "dark" });
try {
  const terminal = await startTerminal(home, { cols: 120, rows: 25 });
  terminal.submit(OPENING);
  await terminal.sees("who needs offline mode most?");
  terminal.submit("/subagent-ui");
  terminal.type(ANSWERS[0].slice(0, -11));
  await terminal.sees("failed Check");
  await sleep(1800);
  writeFileSync(new URL("../docs/screen.svg", import.meta.url), svgOf(terminal.screen));
} finally {
  await home.close();
}
process.exit(0);
