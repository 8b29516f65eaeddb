// A model that writes a whole file ends its lines with LF. Applying that would convert a CRLF file of the user's.

import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { contentOf } from "../../layers/system/files.ts";
import { withLf, withLineEndsOf } from "../../layers/system/line-ends.ts";
import { field } from "../../services/rules/field.ts";
import { fileOf } from "./changes.ts";

/** New line ends are meant only if they are all that changes. */
function withIntendedLineEnds(old: string, written: string): string {
  if (!old.includes("\r\n")) return written;
  const [before, after] = [Buffer.from(old), Buffer.from(written)];
  return withLf(before).equals(after) ? written : withLineEndsOf(before, after).toString();
}

export const keepLineEnds = (write: ToolDefinition): ToolDefinition => ({
  ...write,
  async execute(id, input, signal, onUpdate, ctx) {
    const old = await contentOf(await fileOf(write.name, input, ctx.cwd));
    const content = withIntendedLineEnds(old, String(field(input, "content")));
    return write.execute(id, { ...Object(input), content }, signal, onUpdate, ctx);
  },
});
