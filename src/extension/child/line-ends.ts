// A model that writes a whole file ends its lines with LF. Applying that would convert a CRLF file of the user's.

import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { contentOf } from "../../layers/system/files.ts";
import { field } from "../../services/rules/field.ts";
import { fileOf } from "./changes.ts";

/** New line ends are meant only if they are all that changes. */
function withIntendedLineEnds(old: string, written: string): string {
  const isCrlf = old.includes("\r\n") && !/(?<!\r)\n/.test(old);
  return isCrlf && old.replaceAll("\r\n", "\n") !== written ? written.replace(/\r?\n/g, "\r\n") : written;
}

export const keepLineEnds = (write: ToolDefinition): ToolDefinition => ({
  ...write,
  async execute(id, input, signal, onUpdate, ctx) {
    const old = await contentOf(await fileOf(write.name, input, ctx.cwd));
    const content = withIntendedLineEnds(old, String(field(input, "content")));
    return write.execute(id, { ...Object(input), content }, signal, onUpdate, ctx);
  },
});
