// A scripted model on a loopback port. It speaks OpenAI's streaming chat protocol, so a real Pi can use it.
import { once } from "node:events";
import { createServer } from "node:http";
import { text as readBody } from "node:stream/consumers";

export interface Step {
  /** An iterable is streamed piece by piece. */
  text?: string | AsyncIterable<string>;
  thinking?: string;
  calls?: Array<[name: string, args: object]>;
  finish?: string;
  /** Answers with this HTTP error. */
  status?: number;
  /** Answers only when this has settled. */
  after?: Promise<unknown>;
}
type Move = Step | string | ((request: Request) => Step | string | Promise<Step | string>);

export const textOf = ({ content }) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");

export class Request {
  at = performance.now();
  constructor(raw, headers) {
    Object.assign(this, { raw, headers, body: JSON.parse(raw) });
    this.messages = this.body.messages;
    this.system = this.messages
      .filter(({ role }) => role === "system" || role === "developer")
      .map(textOf)
      .join("\n");
    this.tools = (this.body.tools ?? []).map((tool) => tool.function.name);
    const said = this.messages.filter(({ role }) => role === "user").map(textOf);
    // A fork has its parent's system prompt, and is told its role with its task.
    this.isChild =
      this.system.includes("You are a subagent") || said.some((text) => text.startsWith("You are now a subagent"));
    this.notes = said.filter((text) => text.startsWith("<subagent_note>"));
    this.said = said.filter((text) => !this.notes.includes(text));
    this.last = textOf(this.messages.at(-1));
  }
}

/** A promise that a test resolves when it chooses. */
export function gate() {
  const { promise, resolve } = Promise.withResolvers();
  return Object.assign(promise, { open: resolve });
}

export const NEVER = { after: new Promise(() => {}) };
export const call = (name, args = {}): Step => ({ calls: [[name, args]] });

export async function startModel() {
  const requests: Request[] = [];
  const scripts = new Map<string, Move[]>();
  let calls = 0;

  function nextMove(request): Move {
    // A parent follows its latest prompt. A child stays with its task when it is steered or reminded.
    const task = request.said.findLastIndex((said) => said.startsWith("You are now a subagent"));
    for (const said of request.said.slice(request.isChild ? Math.max(0, task) : -1).reverse()) {
      const moves = scripts.get(said.trim().split("\n").at(-1));
      if (moves) return moves.length > 1 ? moves.shift() : moves[0];
    }
    return model.otherwise;
  }

  const server = createServer(async (incoming, response) => {
    const raw = await readBody(incoming).catch(() => undefined);
    if (!raw) return;
    const request = new Request(raw, incoming.headers);
    if (model.records) requests.push(request);
    const move = nextMove(request);
    const made = typeof move === "function" ? await move(request) : move;
    const step = typeof made === "string" ? { text: made } : made;
    await step.after;
    if (step.status) {
      response.writeHead(step.status, { "content-type": "application/json" });
      response.end(JSON.stringify({ error: { message: step.text ?? `scripted ${step.status}` } }));
      return;
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (delta, finish_reason = null, usage = undefined) =>
      response.write(
        `data: ${JSON.stringify({ id: "scripted", choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`,
      );
    if (step.thinking) send({ reasoning_content: step.thinking });
    for await (const content of typeof step.text === "string" ? [step.text] : (step.text ?? [])) {
      if (response.destroyed) return;
      send({ content });
    }
    for (const [index, [name, args]] of (step.calls ?? []).entries()) {
      send({
        tool_calls: [
          { index, id: `call_${++calls}`, type: "function", function: { name, arguments: JSON.stringify(args) } },
        ],
      });
    }
    send({}, step.finish ?? (step.calls ? "tool_calls" : "stop"), { prompt_tokens: 1000, completion_tokens: 100 });
    response.end("data: [DONE]\n\n");
    request.answeredAt = performance.now();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const model = {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    records: true,
    otherwise: ((request) =>
      request.isChild ? `Done: ${request.said.at(-1).trim().split("\n").at(-1)}` : "OK.") as Move,
    /** Scripts the answers to a prompt that ends with `line`. The last move repeats. Gives `line`. */
    on(line: string, ...moves: Move[]) {
      scripts.set(line, moves);
      return line;
    },
    parentRequests: () => requests.filter(({ isChild }) => !isChild),
    requestsFor: (task) => requests.filter(({ isChild, said }) => isChild && said.some((text) => text.endsWith(task))),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  return model;
}
