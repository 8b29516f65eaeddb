// The demo's project, and the lines of its scripted model: five researchers work while the agent interviews you.
import { setTimeout as sleep } from "node:timers/promises";
import { makeHome } from "../test/support/home.ts";
import { call } from "../test/support/model.ts";

export const OPENING = "Plan offline mode for the notes app. Research it while you interview me.";
export const ANSWERS = ["Field staff, who lose signal for hours.", "The latest edit should win."];

const FILES = {
  "project/src/store.ts":
    "export const save = (note) => fetch('/notes', { method: 'PUT', body: JSON.stringify(note) });\n",
  "project/src/sync.ts":
    "import { save } from './store.ts';\n\nexport async function sync(notes) {\n  for (const note of notes) await save(note);\n}\n",
  "project/src/auth.ts": "export const TOKEN_LIFE_MINUTES = 30;\n",
  "project/test/sync.test.ts": "// Covers a sync with a working network.\n",
};

const RESEARCH = [
  {
    prompt: "Find how notes are stored.",
    seconds: 3,
    tool: ["read", { path: "src/store.ts" }],
    finding: "Notes are never stored locally: `save` sends each one straight to the server.",
  },
  {
    prompt: "Check how long a login lasts.",
    seconds: 7,
    tool: ["grep", { pattern: "TOKEN_LIFE" }],
    finding: "A token lasts **30 minutes**, so it would expire during a long time offline.",
  },
  {
    prompt: "List the tests that cover sync.",
    seconds: 7,
    tool: ["find", { pattern: "*.test.ts" }],
    finding: "One test covers sync, and it assumes a working network.",
  },
  { prompt: "Compare offline storage libraries.", seconds: 9, tool: ["ls", {}] },
  {
    prompt: "Trace what a failed sync does.",
    seconds: 30,
    tool: ["read", { path: "src/sync.ts" }],
    finding:
      "A failed sync loses every later note.\n\n- `sync` saves the notes **one by one**, in order.\n- The first `fetch` that rejects ends the loop, and nothing retries it.\n" +
      "- `save` never looks at the response, so a 500 counts as saved.\n\nA queue that outlives the page would fix the first two. The third needs a check of `response.ok`.",
  },
];

async function* slowly(text, ms) {
  const words = text.split(/(?<= )/);
  for (const word of words) yield await sleep(ms / words.length, word);
}

function parentMove({ said, last, messages }) {
  if (last.includes("<subagent_output>")) {
    const findings = [...last.matchAll(/^sa-\d+ "(.*)": (\w+).*\n<subagent_output>\n(.*)/gm)];
    return `Here is what came back.\n\n${findings.map(([, label, state, line]) => `- **${label}:** ${state === "completed" ? line : `${state}.`}`).join("\n")}`;
  }
  if (messages.at(-1).role === "tool") return "Five researchers are on it. Meanwhile: who needs offline mode most?";
  if (last.includes("pressed a key")) return call("subagent_wait", { ids: last.match(/sa-\d+/g) });
  if (said.length === 1) return call("subagent_batch", { subagents: RESEARCH.map(({ prompt }) => ({ prompt })) });
  if (said.length === 2) return "Noted. When two people edit one note offline, which edit should win?";
  if (said.length === 3)
    return {
      text: "That ends my questions. Now for the research.",
      ...call("subagent_wait", { ids: RESEARCH.map((_, index) => `sa-${index + 1}`) }),
    };
  return "I am a scripted model, and that was my story. Try `/subagent-spawn look around`, `alt+a` or `/subagent-diagnostics`.";
}

/** `pace` stretches or shrinks the researchers' times. */
export async function storyHome(pace = 1, settings = {}) {
  const home = await makeHome({ files: FILES, subagents: { maxConcurrent: 5 }, settings });
  const { model } = home;
  for (const { prompt, seconds, tool, finding } of RESEARCH) {
    const ms = seconds * 1000 * pace;
    const report = () =>
      finding
        ? { text: slowly(finding, ms) }
        : { status: 400, text: "This model cannot search the web.", after: sleep(ms) };
    model.on(prompt, { text: "I will start with the source.", calls: [tool] }, report);
  }
  const childMove = ({ last, messages }) =>
    messages.at(-1).role === "tool" ? { text: slowly(`The folder holds:\n\n${last}`, 3000) } : call("ls");
  model.otherwise = (request) => (request.isChild ? childMove(request) : parentMove(request));
  return home;
}
