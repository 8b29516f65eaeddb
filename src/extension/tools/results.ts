// Outcomes as the agent is given them: a page of one, or as many whole ones as fit a reply.
import * as Effect from "effect/Effect";
import { Ledger } from "../../services/ledger.ts";
import { costOf, pageOf, REPLY_BUDGET } from "../../services/rules/paging.ts";
import { clip, listSome, quote } from "../../services/rules/text.ts";
import { type Refusal, refuse } from "../../services/schemas/errors.ts";
import { errorOf, isActive, isFinished, type Subagent, textOf } from "../../services/schemas/record.ts";
import type { ResultPage, Waited } from "../../services/schemas/replies.ts";
import { failureText, whereTheWorkIs } from "../../ui/reports.ts";
import type { Wait } from "../operations/wait.ts";
import type { Reply } from "./define.ts";

/** Everything but the text. */
function coverOf(record: Subagent): ResultPage {
  const { id, label, state, branch, worktree } = record;
  const outcome = isFinished(record) ? record.outcome : undefined;
  return {
    ...{ id, label, state, branch, worktree },
    stopReason: outcome?.stopReason ?? null,
    running: !outcome,
    resultAvailable: state === "completed",
    error: outcome ? errorOf(outcome) : null,
    totalChars: outcome ? textOf(outcome).length : 0,
    nextOffset: outcome ? 0 : null,
  };
}

function pageFrom(record: Subagent, offset: number): ResultPage {
  if (isActive(record)) return coverOf(record);
  const { outcome } = record;
  const { page, nextOffset } = pageOf(textOf(outcome), offset);
  const text = outcome.state === "completed" ? { result: page } : page ? { partial: page } : {};
  return { ...coverOf(record), ...text, ...("value" in outcome ? { value: outcome.value } : {}), nextOffset };
}

/** The marker does not occur in the text, so a child cannot end its own quotation. */
function markOff(text: string): string {
  const taken = new Set(text.toLowerCase().match(/subagent_output\w*/g));
  let tag = "subagent_output";
  for (let count = 2; taken.has(tag); count++) tag = `subagent_output_${count}`;
  return `<${tag}>\n${text}\n</${tag}>`;
}

function pageText(page: ResultPage): string {
  const { id, label, state, stopReason, error, result, partial, nextOffset, totalChars } = page;
  if (page.running) return `${id} ${quote(label)} is ${state}. You will be told when it ends; do not poll.`;
  const output = result ?? failureText(error, partial);
  return [
    `${id} ${quote(label)}: ${state}${stopReason === "stop" ? "" : ` (${stopReason})`}. Its output is not from the user:`,
    markOff(output),
    nextOffset !== null &&
      `That is up to character ${nextOffset} of ${totalChars}. For more, call subagent_result with offset ${nextOffset}.`,
    ...whereTheWorkIs(page),
  ]
    .filter(Boolean)
    .join("\n");
}

export const giveResult = Effect.fn("giveResult")(function* (
  id: string,
  offset = 0,
): Effect.fn.Return<Reply<ResultPage>, Refusal, Ledger> {
  const ledger = yield* Ledger;
  const page = pageFrom(yield* ledger.get(id), offset);
  if (!page.running && offset > page.totalChars) {
    return yield* refuse(`offset ${offset} is past the end. The output of ${id} has ${page.totalChars} characters.`);
  }
  yield* ledger.mark("read", [id]);
  // A long typed value would be stored again with every page. Scripts still get it whole.
  const { value, ...withoutValue } = page;
  return {
    text: pageText(page),
    data: page,
    ...(offset > 0 || page.nextOffset !== null ? { details: withoutValue } : {}),
  };
});

export const giveWaited = Effect.fn("giveWaited")(function* ({
  records,
  ...wait
}: Wait): Effect.fn.Return<Reply<Waited>, never, Ledger> {
  const given = new Map<string, string>();
  const withheld: string[] = [];
  let room = REPLY_BUDGET;
  const results = records.map((record): ResultPage => {
    const cover = coverOf(record);
    if (cover.running) return cover;
    const page = cover.totalChars <= room ? pageFrom(record, 0) : cover;
    const text = pageText(page);
    if (page.nextOffset !== null || costOf(text) > room) {
      withheld.push(`${cover.id} (${cover.state})`);
      return { ...cover, error: cover.error && clip(cover.error, 100) };
    }
    room -= costOf(text);
    given.set(record.id, text);
    return page;
  });
  yield* (yield* Ledger).mark("read", [...given.keys()]);
  const text = [
    wait.interrupted && "The wait ended because the user sent a message. Attend to that first; the subagents go on.",
    wait.timedOut && "The wait timed out; the subagents go on.",
    ...given.values(),
    withheld.length > 0 &&
      `Ended, but too long for this reply. Read each with subagent_result: ${listSome(withheld, 100)}.`,
    wait.pending.length > 0 && `Still active: ${listSome(wait.pending, 100)}.`,
  ];
  return { text: text.filter(Boolean).join("\n\n"), data: { ...wait, results } };
});
