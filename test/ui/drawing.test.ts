import { stripVTControlCharacters } from "node:util";
import { visibleWidth } from "@earendil-works/pi-tui";
import { describe, expect, it, vi } from "vitest";
import { summaryOf } from "../../src/services/schemas/record.ts";
import { Transcript } from "../../src/services/schemas/transcript.ts";
import { chunksOf } from "../../src/ui/chunks.ts";
import { PLAIN } from "../../src/ui/format.ts";
import { notice } from "../../src/ui/notices.ts";
import { Panel } from "../../src/ui/panel.ts";
import { toolRenderers } from "../../src/ui/tool-rows.ts";
import { expandedRows, summarize } from "../../src/ui/widget.ts";
import { range, seeded } from "../support/random.ts";
import { keys, recordWith, reply, theme, toolUse, user, viewerOf } from "../support/screen.ts";
import { KEYS } from "../support/terminal.ts";

const SCRAPS = [
  ...[
    "word ",
    "調査する",
    "👨‍👩‍👧‍👦",
    "é",
    "\t",
    "\n",
    "\r",
    "x".repeat(70),
    "**b**",
    "`c`",
    "| a | b |\n|-|-|\n",
    "```js\n",
    "\u202e",
    "&#27;c",
    "%1Bc",
    "[l](http://a/&#7;)",
  ],
  ...[
    "\x1b]52;c;ZXZpbA==\x07",
    "\x1b]0;title",
    "\x1b[2J",
    "\x1bc",
    "\x1bPq",
    "\x9b2J",
    "\x07",
    "\x08",
    "\x1b_pi:c\x07",
    "\x1b[5m",
  ],
];
/** Colours and links, which the components add themselves. Blinking (5) is what the scraps try. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches escape sequences
const STYLING = /\x1b\[(?!5m)[\d;]*m|\x1b\]8;;\P{Cc}*(\x07|\x1b\\)/gu;

const finished = (state, fields) =>
  recordWith({
    state,
    completedAt: Date.now(),
    unread: true,
    outcome: { state, result: "", error: "Error" },
    ...fields,
  });
const plain = (lines) => lines.map((line) => stripVTControlCharacters(line).trimEnd());

it.each(range(120))("seed %i: no line is wider than the screen, and no foreign control code is in one", (seed) => {
  const random = seeded(seed);
  const text = () =>
    range(random.int(0, 12))
      .map(() => random.pick(SCRAPS))
      .join("");
  const width = seed < 20 ? 20 + seed : random.int(20, 200);
  const expanded = random.chance(0.5);
  const facts = () => ({
    label: text(),
    model: text(),
    tools: text(),
    lastEvent: text(),
    needsInput: random.chance(0.2),
    branch: random.chance(0.2) ? text() : null,
  });
  const failures = ["failed", "timed_out", "orphaned"].map((state) =>
    finished(state, { ...facts(), outcome: { state, error: text() } }),
  );
  const records = [recordWith(facts()), finished("completed", facts()), ...failures];
  const args = () => ({
    path: text(),
    command: text(),
    pattern: text(),
    content: text(),
    prompt: text(),
    [text()]: [text()],
    edits: [{ oldText: text(), newText: text() }],
  });
  const messages = [
    user(text()),
    reply(
      [
        { type: "thinking", thinking: text() },
        { type: "text", text: text() },
      ],
      { stopReason: "error", errorMessage: text() },
    ),
    { role: "custom", customType: text(), content: text(), display: true },
    { role: "compactionSummary", summary: text(), tokensBefore: 1 },
    { role: "bashExecution", command: text(), output: text(), exitCode: 0 },
    ...["read", "bash", "edit", "write", "grep", "subagent_spawn", text()].flatMap((name, id) =>
      toolUse(`${id}`, name, args(), text(), { diff: `+1 ${text()}\n-2 ${text()}` }),
    ),
  ];
  const transcript = new Transcript(messages, 0, text());
  transcript.apply({ type: "delta", kind: "text", text: text() });
  const { renderCall, renderResult } = toolRenderers("subagent_spawn");
  const lines = [
    summarize(records)(width, theme),
    ...expandedRows(records, 0, width, 4, theme),
    ...[
      new Panel({ records: () => records, height: () => 5 }, theme, keys),
      notice("Title", failures.map(summaryOf), expanded, theme),
      renderCall(args(), theme, { expanded }),
      renderResult({ content: [{ type: "text", text: text() }] }, { expanded }, theme, { isError: random.chance(0.3) }),
      viewerOf(transcript, { record: random.pick(records), height: 400, expanded }).viewer,
    ].flatMap((component) => component.render(width)),
  ];
  expect(
    lines.filter((line) => visibleWidth(line) > width || /[\p{Cc}\u202e]/u.test(line.replace(STYLING, ""))),
  ).toEqual([]);
});

describe("the widget", () => {
  const records = [
    recordWith({ state: "starting" }),
    recordWith({ state: "settling" }),
    recordWith({ state: "queued" }),
    finished("completed"),
    finished("failed"),
  ];

  it.each([
    [80, "subagents  2 running · 1 queued · 1 completed · 1 failed · 2 unread"],
    [40, "subagents  2● 1○ 1✓ 1✗ · 2 unread"],
    [18, "2 unread"],
  ])("at %i columns says %s", (width, line) => {
    expect(summarize(records)(width, PLAIN)).toBe(line);
  });

  it("keeps the rows that need the human when not all fit", () => {
    const many = [
      ...range(9).map(() => finished("completed", { unread: false })),
      recordWith({ label: "Asker", needsInput: true }),
      finished("failed", { label: "Faller" }),
    ];
    expect(expandedRows(many, 0, 80, 3, PLAIN)).toEqual([
      expect.stringMatching(/Asker.*needs input/),
      expect.stringMatching(/Faller.*unread/),
      "+9 more",
    ]);
  });
});

describe("the attach view", () => {
  const numbered = (count) => range(count).map((index) => reply(`Message ${index}.`));

  it("touches as many blocks in a frame of a long transcript as of a short one", () => {
    const [short, long] = [200, 20_000].map((count) => {
      const { viewer, document } = viewerOf(new Transcript(numbered(count), 0));
      const at = vi.spyOn(document, "at");
      expect(plain(viewer.render(80))).toContain(` Message ${count - 1}.`);
      return at.mock.calls.length;
    });
    expect(long).toBe(short);
  });

  it("shows every line once when it is paged through, also of a message that is cut into blocks", () => {
    const words = range(3000).map((index) => `w${index}`);
    const { viewer } = viewerOf(new Transcript([user("Task"), reply(`\`\`\`\n${words.join("\n")}\n\`\`\``)], 0));
    viewer.render(80);
    viewer.handleInput(KEYS.home);
    const seen = range(200).flatMap(() => {
      const page = plain(viewer.render(80)).join().match(/w\d+/g);
      viewer.handleInput(KEYS.pageDown);
      return page;
    });
    expect([...new Set(seen)]).toEqual(words);
  });

  it("opens a fork at its own task, follows it from there, and can scroll back into its history", () => {
    const transcript = new Transcript(numbered(50), 50, "Own task");
    const { viewer } = viewerOf(transcript);
    expect(plain(viewer.render(80)).join()).toMatch(/^[^M]*Own task/);
    for (const message of [user("Own task"), ...range(30).map((index) => reply(`Own ${index}`))])
      transcript.apply({ type: "message", message });
    expect(plain(viewer.render(80))).toContain(" Own 29");
    viewer.handleInput(KEYS.home);
    expect(plain(viewer.render(80))).toContain(" Message 0.");
  });

  it("reopens a code block that a cut falls into", () => {
    const chunks = chunksOf(`Intro\n\n\`\`\`ts\n${"const x = 1;\n".repeat(700)}\`\`\`\n\nOutro`);
    expect(chunks.map((chunk) => chunk.match(/^```.*/gm))).toEqual(Array(3).fill(["```ts", "```"]));
  });
});
