import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { App } from "../../layers/app.ts";
import { Dialogs } from "../../services/dialogs.ts";
import { Ledger } from "../../services/ledger.ts";
import { fullName } from "../../services/rules/models.ts";
import { messageOf, type Refusal, refuse } from "../../services/schemas/errors.ts";
import {
  type Finished,
  idsOf,
  isActive,
  isFinished,
  isUnread,
  type Subagent,
  summaryOf,
} from "../../services/schemas/record.ts";
import { type Accepted, type Sent, WaitMode } from "../../services/schemas/replies.ts";
import { decodeCall, SpawnRequest } from "../../services/schemas/request.ts";
import { Supervisor } from "../../services/supervisor.ts";
import { clearedText } from "../../services/wording/replies.ts";
import { LOOKS, PLAIN } from "../../ui/format.ts";
import { outcomeLine } from "../../ui/notices.ts";
import { acceptedReport, listLine, resultReport, statusReport } from "../../ui/reports.ts";
import { diagnostics } from "../operations/diagnostics.ts";
import { clear, deliver, findAll, list, status } from "../operations/records.ts";
import { send, spawn, spawnBatch } from "../operations/spawn.ts";
import { wait } from "../operations/wait.ts";
import { attach, showResult } from "../screen/views.ts";
import type { CurrentSession, Session } from "../session.ts";
import { type Arguments, flagsFirst, idsIn, parseArguments, promptsIn } from "./arguments.ts";
import { complete, type Syntax } from "./completions.ts";

interface Command extends Syntax {
  readonly description: string;
  /** Gives the text to print, if there is any. */
  run(args: Arguments, ctx: ExtensionContext, session: Session): Effect.Effect<string | undefined, Refusal, App>;
}

const SPAWN_FLAGS = ["agent", "label", "context", "tools", "model", "thinking", "worktree"];
const WaitFlags = Schema.Struct({
  "timeout-ms": Schema.optionalKey(Schema.Natural),
  mode: Schema.optionalKey(WaitMode),
});

const anyRecord = (): boolean => true;

const oneId = ({ rest }: Arguments): Effect.Effect<string, Refusal> => {
  const [id, ...more] = idsIn(rest);
  return id && more.length === 0
    ? Effect.succeed(id)
    : Effect.fail(refuse("Name one subagent, such as sa-1. /subagent-list shows them."));
};

const resultText = (record: Finished): string =>
  `${record.id} ${record.label}: ${LOOKS[record.state].word}\n\n${resultReport(record)}`;

/** In print mode Pi exits when the command returns, so there it stays for the results. */
const resultsInPrintMode = Effect.fnUntraced(function* (
  started: ReadonlyArray<{ readonly id: string }>,
  ctx: ExtensionContext,
) {
  const ledger = yield* Ledger;
  return (yield* Effect.forEach(ctx.hasUI ? [] : started, ({ id }) => ledger.awaitFinished(id))).map(resultText);
});

const reportStarted = (
  accepted: ReadonlyArray<Accepted>,
  ctx: ExtensionContext,
): Effect.Effect<string[], Refusal, Ledger> =>
  Effect.map(resultsInPrintMode(accepted, ctx), (results) => [...accepted.map(acceptedReport), ...results]);

const COMMANDS: Readonly<Record<string, Command>> = {
  spawn: {
    description: "Start a subagent: [flags] prompt",
    flags: SPAWN_FLAGS,
    run: Effect.fnUntraced(function* ({ flags, rest }, ctx) {
      const accepted = yield* spawn(yield* decodeCall(SpawnRequest, { ...flags, prompt: rest }), "user");
      return (yield* reportStarted([accepted], ctx)).join("\n");
    }),
  },
  batch: {
    description: "Start several subagents: [flags] prompt | prompt | …",
    flags: SPAWN_FLAGS,
    run: Effect.fnUntraced(function* ({ flags, rest }, ctx) {
      const { accepted, failed } = yield* spawnBatch(
        promptsIn(rest).map((prompt) => ({ ...flags, prompt })),
        "user",
      );
      const refusals = failed.map(({ index, error }) => `Prompt ${index + 1} was refused: ${error}`);
      return [...(yield* reportStarted(accepted, ctx)), ...refusals].join("\n");
    }),
  },
  resume: {
    description: "Continue interrupted subagents, or retry the named ones: [--model name] [ids]",
    flags: ["model"],
    ids: (record) => isFinished(record) && record.outcome.stopReason !== "stop",
    run: Effect.fnUntraced(function* ({ flags, rest }, ctx) {
      const records = rest ? yield* findAll(idsIn(rest)) : yield* (yield* Ledger).resumable;
      if (records.length === 0) return "No subagent was interrupted. To retry one that failed, name it.";
      const resume = ({ id }: Subagent): Effect.Effect<Sent, Refusal, App> =>
        send({ id, message: "", model: flags.model, from: "user" });
      const tries = yield* Effect.forEach(records, (record) => Effect.result(resume(record)));
      const lines = tries.map((tried, at) =>
        Result.isSuccess(tried)
          ? [`${records[at]?.id} goes on as ${tried.success.id}.`, ...tried.success.notes].join(" ")
          : `${records[at]?.id} was not resumed: ${tried.failure.message}`,
      );
      return [
        ...lines,
        ...(yield* resultsInPrintMode(
          tries.filter(Result.isSuccess).map(({ success }) => success),
          ctx,
        )),
      ].join("\n");
    }),
  },
  list: {
    description: "List subagents, unread first",
    run: () => Effect.map(list, (all) => all.map(listLine).join("\n") || "There are no subagents."),
  },
  status: {
    description: "Show a subagent's state and settings: id",
    ids: anyRecord,
    run: (args) => oneId(args).pipe(Effect.flatMap(status), Effect.map(statusReport)),
  },
  result: {
    description: "Show a subagent's result, and leave it unread for the agent: id",
    ids: isFinished,
    run: Effect.fnUntraced(function* (args, ctx, { screen }) {
      const record = yield* (yield* Ledger).get(yield* oneId(args));
      if (isActive(record))
        return `${record.id} is still ${LOOKS[record.state].word}. /subagent-attach ${record.id} shows it live.`;
      if (ctx.mode !== "tui") return resultText(record);
      screen.act(Effect.promise(() => showResult(screen, record)));
      return undefined;
    }),
  },
  wait: {
    description: "Say when subagents have ended: [--timeout-ms N] [--mode all|any] [ids]",
    flags: ["timeout-ms", "mode"],
    ids: isActive,
    run: Effect.fnUntraced(function* ({ flags, rest }, ctx, { screen }) {
      const timeout = flags["timeout-ms"];
      const { mode, "timeout-ms": timeoutMs } = yield* decodeCall(WaitFlags, {
        ...flags,
        "timeout-ms": timeout && Number(timeout),
      });
      const ids = idsOf(rest ? yield* findAll(idsIn(rest)) : (yield* (yield* Ledger).all).filter(isActive));
      if (ids.length === 0) return "No subagents are active.";
      const report = Effect.map(
        wait({ ids, mode, timeoutMs }, Effect.never, () => {}),
        ({ records, timedOut }) => {
          const lines = records.map((record) =>
            isFinished(record)
              ? outcomeLine(summaryOf(record), PLAIN)
              : `${record.id} is still ${LOOKS[record.state].word}.`,
          );
          return [timedOut ? "The wait timed out." : "The wait is over.", ...lines].join("\n");
        },
      );
      if (ctx.mode !== "tui") return yield* report;
      // Pi holds back what the human types until a command returns.
      screen.act(Effect.map(report, (text) => screen.say(text)));
      return `Waiting for ${ids.join(", ")}. You can go on typing.`;
    }),
  },
  cancel: {
    description: "Stop subagents: ids",
    ids: isActive,
    run: Effect.fnUntraced(function* ({ rest }) {
      if (!rest) return yield* refuse("Name the subagents to stop, such as sa-1.");
      const supervisor = yield* Supervisor;
      const ends = yield* Effect.forEach(yield* findAll(idsIn(rest)), ({ id }) => supervisor.cancel(id), {
        concurrency: "unbounded",
      });
      return ends
        .map(({ record, caused }) => (caused ? `Cancelled ${record.id}.` : `${record.id} had already ended.`))
        .join("\n");
    }),
  },
  clear: {
    description: "Drop finished subagents that have been read: [--all] [ids]",
    flags: ["all"],
    ids: isFinished,
    run: ({ flags, rest }) => Effect.map(rest ? clear(idsIn(rest)) : clear(undefined, "all" in flags), clearedText),
  },
  deliver: {
    description: "Have the agent take up unread results now: [ids]",
    ids: isUnread,
    run: ({ rest }, ctx) =>
      ctx.hasUI
        ? deliver(idsIn(rest))
        : Effect.succeed("Without a terminal, any prompt hands the agent its unread results."),
  },
  attach: {
    description: "Watch a subagent live, or pick one from the panel: [id]",
    ids: anyRecord,
    run: Effect.fnUntraced(function* (args, ctx, { screen }) {
      if (ctx.mode !== "tui") {
        // An RPC client has no panel to answer from.
        const record = args.rest ? yield* (yield* Ledger).get(yield* oneId(args)) : undefined;
        if (record?.needsInput) return yield* Effect.as((yield* Dialogs).present(record.id), undefined);
        return yield* refuse("The live view needs Pi's terminal. Use /subagent-status or /subagent-result.");
      }
      if (args.rest) screen.act(attach(screen, yield* oneId(args)));
      else screen.openPanel();
      return undefined;
    }),
  },
  ui: {
    description: "Switch the widget between one line and a row for each subagent",
    run: (_args, _ctx, { screen }) => Effect.sync(() => screen.toggleExpanded()),
  },
  diagnostics: { description: "Check settings, agents, trust and tools", run: () => diagnostics },
};

export function registerCommands(pi: ExtensionAPI, current: CurrentSession): void {
  for (const [name, command] of Object.entries(COMMANDS)) {
    pi.registerCommand(`subagent-${name}`, {
      description: command.description,
      getArgumentCompletions(text) {
        const session = current();
        const models = (): string[] => session.ctx.modelRegistry.getAvailable().map(fullName);
        return session.run(complete(text, command, models)).catch(() => null);
      },
      async handler(text, ctx) {
        const session = current();
        const parsed = parseArguments(command.ids ? flagsFirst(text) : text, command.flags ?? []);
        await session.run(Effect.flatMap(parsed, (args) => command.run(args, ctx, session))).then(
          (output) => output && session.screen.say(output),
          (error) => session.screen.say(messageOf(error), "error"),
        );
      },
    });
  }
}
