import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { Host } from "../services/host.ts";
import {
  FORMAT_VERSION,
  Journal,
  MARK_ENTRY,
  MILESTONE_CHANNEL,
  MILESTONE_ENTRY,
  Milestone,
  type Past,
  StoredMark,
} from "../services/journal.ts";
import { field } from "../services/rules/field.ts";
import { listSome } from "../services/rules/text.ts";
import { isFinished, recordOf, type Subagent, statusOf } from "../services/schemas/record.ts";

const isMilestone = Schema.is(Milestone);
const isMark = Schema.is(StoredMark);

/** The ids in an entry, even a damaged or foreign one, so that none is given out again. */
const idsIn = (data: unknown): string[] =>
  [field(field(data, "status"), "id"), field(data, "ids")]
    .flat()
    .filter((id) => typeof id === "string" && /^sa-\d{1,9}$/.test(id))
    .map(String);

export const JournalLive = Layer.effect(
  Journal,
  Effect.gen(function* () {
    const host = yield* Host;
    const envelope = { version: FORMAT_VERSION, session: host.sessionId } as const;

    const past: Effect.Effect<Past> = Effect.gen(function* () {
      const records = new Map<string, Subagent>();
      const marks: StoredMark[] = [];
      const skipped = { damaged: new Set<string>(), "written by a newer version of this package": new Set<string>() };
      let highestId = 0;
      for (const { customType, data } of yield* host.entries) {
        if (customType !== MILESTONE_ENTRY && customType !== MARK_ENTRY) continue;
        const ids = idsIn(data);
        for (const id of ids) highestId = Math.max(highestId, Number(id.slice(3)));
        const session = field(data, "session");
        if (typeof session === "string" && session !== host.sessionId) continue;
        if (customType === MARK_ENTRY && isMark(data)) marks.push(data);
        else if (customType === MILESTONE_ENTRY && isMilestone(data)) {
          const earlier = records.get(data.status.id);
          if (earlier && isFinished(earlier)) continue;
          records.set(data.status.id, recordOf(data.status, data.event === "accepted" ? undefined : data.outcome));
        } else {
          const newer = Number(field(data, "version")) > FORMAT_VERSION;
          skipped[newer ? "written by a newer version of this package" : "damaged"].add(
            ids.join(", ") || "an unknown subagent",
          );
        }
      }
      for (const [reason, names] of Object.entries(skipped)) {
        if (names.size > 0)
          yield* host.warn(`Skipped stored entries that are ${reason}, about: ${listSome([...names], 10)}.`);
      }
      return { records: [...records.values()], marks, highestId };
    });

    return Journal.of({
      past,
      milestone: Effect.fnUntraced(function* (record) {
        const status = statusOf(record, yield* Clock.currentTimeMillis);
        const milestone: Milestone = isFinished(record)
          ? { ...envelope, event: record.state, status, outcome: record.outcome }
          : { ...envelope, event: "accepted", status };
        yield* host.append(MILESTONE_ENTRY, milestone);
        if (isFinished(record) && (record.usage.totalTokens > 0 || record.usage.cost.total > 0))
          yield* host.addUsage(record);
        yield* host.emit(MILESTONE_CHANNEL, milestone);
      }),
      mark: (mark, ids) => host.append(MARK_ENTRY, { ...envelope, mark, ids } satisfies StoredMark),
    });
  }),
);
