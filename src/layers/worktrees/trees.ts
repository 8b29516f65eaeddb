// Compares, builds and reads git trees.

import { randomUUID } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { attempt } from "../../services/schemas/errors.ts";
import type { Change, FileChange } from "../../services/schemas/work.ts";
import { type Git, type RawName, readable } from "./git.ts";
import type { Workbench } from "./store.ts";
import { fault, inBatches, type Step } from "./system.ts";

const PIECE_BYTES = 2 ** 16;
export const MODES = {
  absent: "000000",
  file: "100644",
  program: "100755",
  link: "120000",
  submodule: "160000",
} as const;

export interface Entry {
  readonly name: RawName;
  readonly mode: string;
  readonly object: string;
}

export interface Difference extends Entry {
  readonly before: Entry;
}

export const isAbsent = ({ mode }: Entry): boolean => mode === MODES.absent;

export const isFile = ({ mode }: Entry): boolean => mode === MODES.file || mode === MODES.program;

export const byName = (entries: ReadonlyArray<Difference>): Map<RawName, Difference> =>
  new Map(entries.map((entry) => [entry.name, entry]));

export const differences = Effect.fnUntraced(function* (git: Git, from: string, to: string) {
  if (from === to) return [];
  const records = yield* git.records(["diff-tree", "-r", "--no-renames", "--ignore-submodules=none", from, to]);
  return records.flatMap((record, index): Difference[] => {
    if (index % 2 === 1) return [];
    const [oldMode = "", mode = "", oldObject = "", object = ""] = record.slice(1).split(" ");
    const name = records[index + 1] ?? "";
    return [{ name, mode, object, before: { name, mode: oldMode, object: oldObject } }];
  });
});

/** The new name of each file that moved. */
export const renames = Effect.fnUntraced(function* (git: Git, from: string, to: string) {
  const flags = ["-r", "--find-renames", "--no-rename-empty", "--diff-filter=R", "--name-status"];
  const records = yield* git.records(["diff-tree", ...flags, from, to]);
  return new Map(records.flatMap((name, index) => (index % 3 === 1 ? [[name, records[index + 1] ?? ""]] : [])));
});

/** The trimmed lines with a letter or digit that lead from one tree to another, or that `commits` add. */
export const addedLines = Effect.fnUntraced(function* (
  git: Git,
  trees: ReadonlyArray<string>,
  commits: ReadonlyArray<string> = [],
  isWanted: (text: string) => boolean = (text) => /[\w\x80-\xff]/.test(text),
) {
  const diff = ["-c", "core.bigFileThreshold=10m", "diff-tree", "-r", "-U0", "--full-index", "--ignore-cr-at-eol"];
  const { output } = yield* git.run([...diff, ...trees], commits.map((commit) => `${commit}\n`).join(""));
  const added: { readonly object: string; readonly text: string }[] = [];
  const pieces = Array.from({ length: Math.ceil(output.length / PIECE_BYTES) }, (_, index) => index * PIECE_BYTES);
  let [object, rest] = ["", ""];
  yield* inBatches(pieces, (at) => {
    const lines = output.toString("latin1", at, at + PIECE_BYTES).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      object = /^index \w+\.\.(\w+)/.exec(line)?.[1] ?? object;
      const text = /^\+(?!\+\+ )/.test(line) ? line.slice(1).trim() : "";
      if (isWanted(text)) added.push({ object, text });
    }
  });
  return added;
});

/** Git counts no lines in a binary file. */
export const changesIn = (git: Git, { before, after }: Change): Step<FileChange[]> =>
  Effect.map(git.records(["diff-tree", "-r", "--no-renames", "--numstat", before, after]), (records) =>
    records.map((record) => {
      const [added, removed, ...name] = record.split("\t");
      return { path: readable(name.join("\t")), added: Number(added) || 0, removed: Number(removed) || 0 };
    }),
  );

export const setEntries = (git: Git, entries: ReadonlyArray<Entry>): Step<unknown> =>
  git.records(
    ["update-index", "--index-info"],
    entries.map(({ name, mode, object }) => `${mode} ${object}\t${name}`),
  );

/** `base` with these entries in it. It overwrites the index of `git`. */
export const treeOf = Effect.fnUntraced(function* (git: Git, entries: ReadonlyArray<Entry>, base: string) {
  if (entries.length === 0) return base;
  yield* git.run(["read-tree", base]);
  yield* setEntries(git, entries);
  return yield* git.text(["write-tree"]);
});

/** The store with an index that is still empty. */
export const withNewIndex = ({ git, scratch }: Workbench): Git =>
  git.with({ GIT_INDEX_FILE: join(scratch, randomUUID()) });

/** A tree of nothing but those of the entries that are not absent. */
export const treeOfOnly = Effect.fnUntraced(function* (bench: Workbench, entries: ReadonlyArray<Entry>) {
  const git = withNewIndex(bench);
  yield* setEntries(
    git,
    entries.filter((entry) => !isAbsent(entry)),
  );
  return yield* git.text(["write-tree"]);
});

/** Gives the bytes of any of the entries. One that is absent has none. */
export const loadContents = Effect.fnUntraced(function* (git: Git, entries: ReadonlyArray<Entry>) {
  const objects = [...new Set(entries.filter((entry) => !isAbsent(entry)).map(({ object }) => object))];
  const contents = new Map<string, Buffer>();
  const { output } =
    objects.length > 0 ? yield* git.run(["cat-file", "--batch"], objects.join("\n")) : { output: Buffer.of() };
  for (let at = 0; at < output.length;) {
    const start = output.indexOf("\n", at) + 1;
    const [object = "", kind, size] = output.toString("latin1", at, start - 1).split(" ");
    if (kind !== "blob") return yield* fault(`git no longer has the object ${object}`);
    contents.set(object, output.subarray(start, start + Number(size)));
    at = start + Number(size) + 1;
  }
  return ({ object }: Entry): Buffer => contents.get(object) ?? Buffer.of();
});

export const diffOf = (git: Git, { before, after }: Change): Step<string> =>
  Effect.map(git.run(["diff-tree", "--patch", "--find-renames", before, after]), ({ output }) => output.toString());

export const checkOut = (git: Git, tree: string, folder: string): Step<unknown> =>
  attempt(() => mkdir(folder, { recursive: true, mode: 0o700 })).pipe(
    Effect.andThen(git.at(folder).run(["read-tree", "--reset", "-u", tree])),
  );
