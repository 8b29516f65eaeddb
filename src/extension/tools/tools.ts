// The descriptions go into every request of the parent, under a byte budget that a test holds.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Ledger } from "../../services/ledger.ts";
import { REPLY_BUDGET, takeWithin } from "../../services/rules/paging.ts";
import { quote } from "../../services/rules/text.ts";
import { Status, statusOf } from "../../services/schemas/record.ts";
import {
  Accepted,
  Batch,
  Cleared,
  Listing,
  ResultPage,
  Sent,
  Waited,
  WaitMode,
} from "../../services/schemas/replies.ts";
import { SpawnRequest } from "../../services/schemas/request.ts";
import { Supervisor } from "../../services/supervisor.ts";
import { clearedText } from "../../ui/reports.ts";
import { clear, list, listAgents, status } from "../operations/records.ts";
import { send, spawn, spawnBatch } from "../operations/spawn.ts";
import { wait } from "../operations/wait.ts";
import type { CurrentSession } from "../session.ts";
import type { Steered } from "../steering.ts";
import { defineTool } from "./define.ts";
import { giveResult, giveWaited } from "./results.ts";
import { acceptedText, batchText, statusLine, statusText } from "./text.ts";

const MOST_ROWS = 256;
/** Two turns of the event loop let a child's request out before the parent's next step takes the thread. */
const HEAD_START = Effect.andThen(Effect.yieldNow, Effect.yieldNow);

const id = Schema.String;
const ids = Schema.Array(Schema.String);
const offset = Schema.optionalKey(Schema.Natural);

function pageOfRows<A>(
  all: ReadonlyArray<A>,
  from: number,
  lineOf: (row: A) => string,
): { rows: A[]; text: string; total: number; nextOffset: number | null } {
  const lines = takeWithin(all.slice(from, from + MOST_ROWS).map(lineOf), REPLY_BUDGET);
  const end = from + lines.length;
  const nextOffset = end < all.length ? end : null;
  const more = nextOffset === null ? [] : [`${all.length - end} more: call again with offset ${end}.`];
  return { rows: all.slice(from, end), text: [...lines, ...more].join("\n") || "None.", total: all.length, nextOffset };
}

const TOOLS = [
  defineTool({
    name: "subagent_spawn",
    description:
      "Start a subagent in the background. Returns its id at once. It knows only your prompt, unless forked.",
    parameters: SpawnRequest,
    output: Accepted,
    run: (request) =>
      spawn(request).pipe(
        Effect.tap(HEAD_START),
        Effect.map((data) => ({ data, text: acceptedText(data) })),
      ),
  }),
  defineTool({
    name: "subagent_batch",
    description: "Start several subagents. Each item takes subagent_spawn's parameters.",
    parameters: Schema.Struct({ subagents: Schema.Array(Schema.Unknown) }),
    declared: {
      subagents: {
        type: "array",
        items: { type: "object", properties: { prompt: { type: "string" } }, additionalProperties: true },
      },
    },
    output: Batch,
    run: ({ subagents }) =>
      spawnBatch(subagents).pipe(
        Effect.tap(HEAD_START),
        Effect.map((data) => ({ data, text: batchText(data) })),
      ),
  }),
  defineTool({
    name: "subagent_list",
    description: "List subagents, unread first, or the named agents.",
    parameters: Schema.Struct({ agents: Schema.optionalKey(Schema.Boolean), offset }),
    output: Listing,
    run: Effect.fnUntraced(function* ({ agents, offset = 0 }) {
      if (agents) {
        const { rows, text, ...page } = pageOfRows(
          yield* listAgents,
          offset,
          ({ name, description }) => `${name}: ${quote(description)}`,
        );
        return { text, data: { agents: rows, ...page } };
      }
      const { rows, text, ...page } = pageOfRows(yield* list, offset, statusLine);
      return { text, data: { subagents: rows, ...page } };
    }),
  }),
  defineTool({
    name: "subagent_status",
    description: "A subagent's state, without its result.",
    parameters: Schema.Struct({ id }),
    output: Status,
    run: ({ id }) => Effect.map(status(id), (data) => ({ data, text: statusText(data) })),
  }),
  defineTool({
    name: "subagent_result",
    description: "Read a subagent's result. Long ones come in pages.",
    parameters: Schema.Struct({ id, offset }),
    output: ResultPage,
    run: ({ id, offset }) => giveResult(id, offset),
  }),
  defineTool({
    name: "subagent_wait",
    description: "Block until subagents end, and read their results. Only when you cannot go on without them.",
    parameters: Schema.Struct({
      ids,
      timeoutMs: Schema.optionalKey(Schema.Natural),
      mode: Schema.optionalKey(WaitMode),
    }),
    output: Waited,
    run: (request, { steered, progress }) =>
      wait(request, steered, (finished, total) => progress(`${finished} of ${total} finished`)).pipe(
        Effect.flatMap(giveWaited),
      ),
  }),
  defineTool({
    name: "subagent_cancel",
    description: "Stop a subagent.",
    parameters: Schema.Struct({ id }),
    output: Status,
    run: Effect.fnUntraced(function* ({ id }) {
      const { record, caused } = yield* (yield* Supervisor).cancel(id);
      if (caused) yield* (yield* Ledger).mark("read", [id]);
      const data = statusOf(caused ? { ...record, unread: false } : record, yield* Clock.currentTimeMillis);
      return { data, text: `${caused ? "" : "It had already ended. "}${statusText(data)}` };
    }),
  }),
  defineTool({
    name: "subagent_clear",
    description: "Drop finished subagents from the list. Without ids, only those you have read.",
    parameters: Schema.Struct({ ids: Schema.optionalKey(ids) }),
    output: Cleared,
    run: ({ ids }) => Effect.map(clear(ids?.length ? ids : undefined), (data) => ({ data, text: clearedText(data) })),
  }),
  defineTool({
    name: "subagent_send",
    description: "Steer an active subagent, or continue a finished one under a new id.",
    parameters: Schema.Struct({ id, message: Schema.String }),
    output: Sent,
    run: ({ id, message }) =>
      Effect.map(send({ id, message }), (data) => ({
        data,
        text: [
          data.continued
            ? `${id} had ended, so its conversation goes on as ${data.id}.`
            : `${id} will see it at its next step.`,
          ...data.notes,
        ].join(" "),
      })),
  }),
];

export function registerTools(pi: ExtensionAPI, session: CurrentSession, steered: Steered): void {
  for (const tool of TOOLS) pi.registerTool(tool(session, steered));
}
