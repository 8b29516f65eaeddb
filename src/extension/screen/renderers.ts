import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import * as Schema from "effect/Schema";
import { Summary } from "../../services/schemas/record.ts";
import { NOTICE_ENTRY, TURN_MESSAGE } from "../../services/schemas/stored.ts";
import { handover, notice } from "../../ui/notices.ts";

const hasOutcomes = Schema.is(Schema.Struct({ outcomes: Schema.Array(Summary) }));

export function registerRenderers(pi: ExtensionAPI): void {
  pi.registerEntryRenderer(NOTICE_ENTRY, ({ data }, { expanded }, theme) =>
    hasOutcomes(data) ? notice(data.outcomes, expanded, theme) : undefined,
  );
  pi.registerMessageRenderer(TURN_MESSAGE, ({ details }, { expanded }, theme) =>
    hasOutcomes(details) ? handover(details.outcomes, expanded, theme) : undefined,
  );
}
