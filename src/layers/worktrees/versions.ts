// One file: its versions, and the merge of their bytes.

import { readFileSync, readlinkSync, type Stats } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { attempt, type ChildError } from "../../services/schemas/errors.ts";
import { shellQuoted } from "../../services/shell/quote.ts";
import { isBinary, withLf, withLineEndsOf } from "../system/line-ends.ts";
import { environment, Git, type RawName, readable } from "./git.ts";
import { run, statOf } from "./system.ts";
import { MODES } from "./trees.ts";

/** A file or a link. A link's bytes are its target. */
export interface Version {
  readonly mode: string;
  readonly bytes: Buffer;
}

export interface MergeOptions {
  /** The user's repository, whose attributes and merge drivers count. */
  readonly root: string;
  /** What conflict markers call the files on disk and the change. */
  readonly labels: readonly [string, string];
  /** Where markers cannot show a conflict, the change wins. Otherwise the file on disk does. */
  readonly changeWins?: boolean;
}

export const USER_LABEL = "the user's files";
export const CHILD_LABEL = "the subagent's work";
/** A child that was given a conflict may have left it in the file. */
export const OPEN_CONFLICT = `<<<<<<< ${CHILD_LABEL}`;

export function readVersion(path: Buffer, stats: Stats | undefined = statOf(path)): Version | undefined {
  if (stats?.isSymbolicLink()) return { mode: MODES.link, bytes: readlinkSync(path, "buffer") };
  return stats?.isFile()
    ? { mode: stats.mode & 0o100 ? MODES.program : MODES.file, bytes: readFileSync(path) }
    : undefined;
}

export const isSame = (a: Version | undefined, b: Version | undefined): boolean =>
  a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b;

/** Whether every line has another end on purpose. A file with all new text, or only added to, keeps its ends. */
function isConverted(old: Buffer, next: Buffer): boolean {
  const linesOf = (bytes: Buffer): Set<string> => new Set(bytes.toString("latin1").match(/[^\r\n]+/g));
  const [hasLf, hasCrlf] = [/(?<!\r)\n/.test(next.toString("latin1")), next.includes("\r\n")];
  return hasLf !== hasCrlf && old.includes("\r\n") !== hasCrlf && !linesOf(old).isDisjointFrom(linesOf(next));
}

/** Merges as the `merge` attribute says. Gives no bytes where that allows no merge, or a file is binary. */
export const mergeBytes = Effect.fnUntraced(function* (
  scratch: string,
  { root, labels }: MergeOptions,
  name: RawName,
  driver: string,
  [base, ours, theirs]: readonly [Buffer, Buffer, Buffer],
): Effect.fn.Return<{ readonly bytes?: Buffer; readonly isClean: boolean }, ChildError> {
  const user = new Git(root);
  const files = { O: join(scratch, "base"), A: join(scratch, "ours"), B: join(scratch, "theirs") };
  const contents = [
    [files.O, withLineEndsOf(ours, base)],
    [files.A, ours],
    [files.B, withLineEndsOf(ours, theirs)],
  ] as const;
  yield* attempt(() => Promise.all(contents.map(([file, bytes]) => writeFile(file, bytes))));
  const command = /^(un)?set$|^unspecified$/.test(driver)
    ? ""
    : yield* user.text(["config", `merge.${driver}.driver`], "", 1);
  if (command) {
    const words: Record<string, string> = {
      ...files,
      L: "7",
      P: readable(name),
      S: "base",
      X: labels[0],
      Y: labels[1],
    };
    const line = command.replace(/%([OABLPSXY%])/g, (_, key) => (key === "%" ? key : shellQuoted(words[key] ?? "")));
    const { code } = yield* run("sh", ["-c", line], { cwd: root, env: environment(), highestAnswer: 125 });
    const bytes = yield* attempt(() => readFile(files.A));
    return code === 0 || bytes.includes("<<<<<<< ") ? { bytes, isClean: code === 0 } : { isClean: false };
  }
  if (driver === "unset" || driver === "binary" || [base, ours, theirs].some(isBinary)) return { isClean: false };
  const flags = [...(driver === "union" ? ["--union"] : []), "-L", labels[0], "-L", "base", "-L", labels[1]];
  // The exit code is the number of conflicts.
  const { code, output } = yield* user.run(["merge-file", "--stdout", ...flags, files.A, files.O, files.B], "", 127);
  return { bytes: output, isClean: code === 0 };
});

/** The three-way result for one file. In a conflict that markers cannot show, it is `ours` itself. */
export const mergeVersions = Effect.fnUntraced(function* (
  scratch: string,
  options: MergeOptions,
  name: RawName,
  driver: string,
  [base, ours, theirs]: ReadonlyArray<Version | undefined>,
) {
  if (!ours || !theirs || [base, ours, theirs].some((version) => version?.mode === MODES.link)) {
    const isClean = isSame(base, ours) || isSame(ours, theirs);
    return { result: isClean ? theirs : ours, isClean };
  }
  const [old, mode] = [base?.bytes ?? Buffer.of(), base?.mode === theirs.mode ? ours.mode : theirs.mode];
  if (old.equals(theirs.bytes) || ours.bytes.equals(theirs.bytes))
    return { result: { mode, bytes: ours.bytes }, isClean: true };
  const ended = isConverted(old, theirs.bytes) ? withLineEndsOf(theirs.bytes, ours.bytes) : ours.bytes;
  const isOnlyLineEnds = withLf(old).equals(withLf(theirs.bytes));
  const { bytes, isClean } = old.equals(ours.bytes)
    ? { bytes: isOnlyLineEnds ? theirs.bytes : withLineEndsOf(ended, theirs.bytes), isClean: true }
    : yield* mergeBytes(scratch, options, name, driver, [old, ended, theirs.bytes]);
  return { result: bytes ? { mode, bytes } : ours, isClean };
});
