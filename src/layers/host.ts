import type { ExtensionContext, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { Answer, Dialog } from "../services/dialogs.ts";
import { Host } from "../services/host.ts";
import { FORMAT_VERSION } from "../services/journal.ts";
import { splitName } from "../services/rules/models.ts";
import { messageOf } from "../services/schemas/errors.ts";
import { type Finished, summaryOf } from "../services/schemas/record.ts";
import { type Message, replyText } from "../services/schemas/transcript.ts";
import { Pi } from "./pi.ts";

export const NOTICE_ENTRY = "subagent_notice";
export const TURN_MESSAGE = "subagent_turn";

/** What only the edge can see or show. */
export interface Surface {
  dialogOpen(): boolean;
  /** Whether the last run was aborted, if there has been one since the session was opened. */
  aborted(): boolean | undefined;
  warn(text: string): void;
  /** Tells a client that does not draw entries. */
  announce(records: ReadonlyArray<Finished>): void;
  /** Makes a child's words safe to show. */
  clean<A>(value: A): A;
}

function lastReply(session: ExtensionContext["sessionManager"]): Extract<Message, { role: "assistant" }> | undefined {
  for (
    let entry = session.getLeafEntry();
    entry;
    entry = entry.parentId ? session.getEntry(entry.parentId) : undefined
  ) {
    if (entry.type === "message" && entry.message.role === "assistant") return entry.message;
  }
  return undefined;
}

function showDialog(ui: ExtensionUIContext, dialog: Dialog, signal: AbortSignal): Promise<Answer> {
  switch (dialog.method) {
    case "select":
      return ui.select(dialog.title, [...(dialog.options ?? [])], { signal });
    case "confirm":
      return ui.confirm(dialog.title, dialog.message ?? "", { signal });
    case "input":
      return ui.input(dialog.title, dialog.placeholder, { signal });
    case "editor":
      return ui.editor(dialog.title, dialog.prefill);
  }
}

export const hostLayer = (surface: Surface): Layer.Layer<Host, never, Pi> =>
  Layer.effect(
    Host,
    Effect.gen(function* () {
      const { api, ctx, brief } = yield* Pi;
      const warned = new Set<string>();

      const warn = (text: string): Effect.Effect<void> =>
        Effect.try(() => {
          if (!warned.has(text)) surface.warn(text);
          warned.add(text);
        }).pipe(Effect.ignore);

      /** Pi throws when the disk is full, and after the session has ended. Neither may stop a child's bookkeeping. */
      const attempt = (what: string, call: () => void): Effect.Effect<void> =>
        Effect.try({ try: call, catch: messageOf }).pipe(
          Effect.catch((reason) => warn(`Could not ${what}: ${reason}`)),
        );

      const append = (customType: string, data: unknown): Effect.Effect<void> =>
        attempt("write to the session", () => api.appendEntry(customType, data));

      return Host.of({
        sessionId: ctx.sessionManager.getSessionId(),
        audience: brief ? "parent" : ctx.hasUI ? "human" : "nobody",
        entries: Effect.sync(() => ctx.sessionManager.getEntries().filter((entry) => entry.type === "custom")),
        floor: Effect.sync(() => {
          const reply = lastReply(ctx.sessionManager);
          return {
            idle: ctx.isIdle(),
            draft: ctx.ui.getEditorText(),
            dialogOpen: surface.dialogOpen(),
            aborted: surface.aborted() ?? reply?.stopReason === "aborted",
            lastReply: reply ? replyText(reply) : "",
          };
        }),
        append,
        warn,
        addUsage: ({ id, model, usage }) => {
          const name = splitName(model);
          return attempt("record usage", () =>
            api.appendUsage({ kind: "subagent", provider: name.provider, model: name.id, usage, note: id }),
          );
        },
        // A copy, so that no listener can change the Ledger's record.
        emit: (channel, data) => attempt("emit an event", () => api.events.emit(channel, structuredClone(data))),
        announce: (records) =>
          Effect.andThen(
            append(NOTICE_ENTRY, { version: FORMAT_VERSION, outcomes: records.map(summaryOf) }),
            attempt("show a notice", () => surface.announce(records)),
          ),
        startTurn: (content, records) =>
          attempt("start a turn", () =>
            api.sendMessage(
              { customType: TURN_MESSAGE, content, display: true, details: { outcomes: records.map(summaryOf) } },
              { triggerTurn: true },
            ),
          ),
        ask: (dialog) => {
          const shown = surface.clean(dialog);
          return Effect.tryPromise((signal) => showDialog(ctx.ui, shown, signal)).pipe(
            // The child expects one of its own options back, not our cleaned copy.
            Effect.map(
              (answer) =>
                (typeof answer === "string" && dialog.options?.[shown.options?.indexOf(answer) ?? -1]) || answer,
            ),
            Effect.orElseSucceed(() => undefined),
          );
        },
      });
    }),
  );
