// What has become of a step from one version of a file to the next, such as a draft or a commit, in a third version.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { attempt } from "../../services/schemas/errors.ts";
import { withLf } from "../system/line-ends.ts";
import type { Workbench } from "./store.ts";

/** The lines from `start` to before `end` of the old version give way to `lines`. */
interface Hunk {
  readonly start: number;
  readonly end: number;
  readonly lines: ReadonlyArray<string>;
}

const linesOf = (bytes: Buffer): string[] => bytes.toString("latin1").split(/(?<=\n)/);
const textsOf = (lines: ReadonlyArray<string>): string[] => lines.map((line) => line.trim()).filter(Boolean);
const growthOf = ({ start, end, lines }: Hunk): number => lines.length - (end - start);

const hunksOf = Effect.fnUntraced(function* ({ git, scratch }: Workbench, old: Buffer, next: Buffer) {
  const [from, to, lines] = [join(scratch, "old"), join(scratch, "next"), linesOf(next)];
  yield* attempt(() => Promise.all([writeFile(from, withLf(old)), writeFile(to, withLf(next))]));
  const flags = ["--no-ext-diff", "--no-textconv", "--no-color", "--text", "-U0", "--inter-hunk-context=0"];
  const patch = yield* git.text(["diff", "--no-index", ...flags, from, to], "", 1);
  // Git numbers an empty range by the line before it.
  const range = (line = "", count = "1"): [number, number] =>
    count === "0" ? [Number(line), Number(line)] : [Number(line) - 1, Number(line) - 1 + Number(count)];
  return [...patch.matchAll(/\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?/g)].map((found): Hunk => {
    const [start, end] = range(found[1], found[2]);
    return { start, end, lines: lines.slice(...range(found[3], found[4])) };
  });
});

/** Counts characters, so that a short line that any code has does not stand for a whole hunk. */
const isMostlyIn = (texts: ReadonlyArray<string>, others: ReadonlySet<string>): boolean =>
  texts.filter((text) => others.has(text)).join("").length * 3 > texts.join("").length * 2;

function fateOf(
  hunk: Hunk,
  edits: ReadonlyArray<Hunk>,
  elsewhere: ReadonlySet<string>,
): "kept" | "undone" | "replaced" {
  const near = edits.filter(({ start, end }) => start <= hunk.end && hunk.start <= end);
  const texts = textsOf(hunk.lines);
  if (isMostlyIn(texts, new Set(textsOf(near.flatMap(({ lines }) => lines))))) return "kept";
  if (texts.length > 1 && isMostlyIn(texts, elsewhere)) return "kept";
  const isInItsPlace = (edit: Hunk): boolean =>
    (edit.start < hunk.end && hunk.start < edit.end) || (hunk.start === hunk.end && growthOf(edit) > 0);
  if (!near.some(isInItsPlace)) return "undone";
  return texts.length > 0 ? "replaced" : "kept";
}

/**
 * Judges each hunk of the step from `old` to `next`. In `now` it is kept, undone, or replaced by something else. One
 * whose lines are in `elsewhere` has moved, and so is kept. `redone` is `now` with the undone hunks back in it.
 */
export const followStep = Effect.fnUntraced(function* (
  bench: Workbench,
  [old, next, now]: readonly [Buffer, Buffer, Buffer],
  elsewhere: ReadonlySet<string> = new Set(),
) {
  if (withLf(old).equals(withLf(now)) && elsewhere.size === 0) return { fates: new Set(["undone"]), redone: next };
  const [step, edits] = [yield* hunksOf(bench, old, next), yield* hunksOf(bench, old, now)];
  const byFate = Map.groupBy(step, (hunk): string => fateOf(hunk, edits, elsewhere));
  let lines = linesOf(now);
  for (const hunk of byFate.get("undone")?.toReversed() ?? []) {
    const shift = edits.filter(({ end }) => end <= hunk.start).reduce((sum, edit) => sum + growthOf(edit), 0);
    lines = lines.slice(0, hunk.start + shift).concat(hunk.lines, lines.slice(hunk.end + shift));
  }
  const ended = lines.map((line, index) => (line.endsWith("\n") || index === lines.length - 1 ? line : `${line}\n`));
  return { fates: new Set(byFate.keys()), redone: Buffer.from(ended.join(""), "latin1") };
});
