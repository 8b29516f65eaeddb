// Compares and builds git trees, without touching any checkout.
import { join, posix, win32 } from "node:path";
import * as Effect from "effect/Effect";
import type { FileChange } from "../../services/schemas/work.ts";
import { Git, type RawName, readable } from "./git.ts";
import { type Step, withScratch } from "./system.ts";

export const MODES = { absent: "000000", link: "120000", submodule: "160000" } as const;

export interface Entry {
  readonly name: RawName;
  readonly mode: string;
  readonly object: string;
}

export interface Difference extends Entry {
  readonly before: Entry;
}

export const differences = (git: Git, from: string, to: string): Step<Difference[]> =>
  Effect.map(git.records("diff-tree", "-r", "--no-renames", "--ignore-submodules=none", from, to), (records) =>
    records.flatMap((record, index) => {
      if (index % 2 === 1) return [];
      const [oldMode = "", mode = "", oldObject = "", object = ""] = record.slice(1).split(" ");
      const name = records[index + 1] ?? "";
      return [{ name, mode, object, before: { name, mode: oldMode, object: oldObject } }];
    }),
  );

export const isSubmodule = ({ mode, before }: Difference): boolean =>
  mode === MODES.submodule || before.mode === MODES.submodule;

export const submodulesOf = (git: Git, commit: string): Step<Array<{ name: string; commit: string }>> =>
  Effect.map(git.records("ls-tree", "-r", "-d", commit), (records) =>
    records.flatMap((record) => {
      const [, object, name] = /^160000 commit (\w+)\t(.*)$/s.exec(record) ?? [];
      return object && name ? [{ name: readable(name), commit: object }] : [];
    }),
  );

/** Git counts no lines in a binary file. */
export const changesBetween = (git: Git, from: string, to: string): Step<FileChange[]> =>
  Effect.map(git.records("diff-tree", "-r", "--no-renames", "--numstat", from, to), (records) =>
    records.map((record) => {
      const [added, removed, ...name] = record.split("\t");
      return { path: readable(name.join("\t")), added: Number(added) || 0, removed: Number(removed) || 0 };
    }),
  );

/** An absolute link counts too: even one into the worktree is wrong once that has been removed. */
export const linksOut = (git: Git, entries: ReadonlyArray<Difference>): Step<Difference[]> =>
  Effect.filter(
    entries.filter(({ mode }) => mode === MODES.link),
    ({ name, object }) =>
      Effect.map(
        git.raw(["cat-file", "blob", object]),
        (target) => win32.isAbsolute(target) || posix.join(posix.dirname(name), target).split("/")[0] === "..",
      ),
  );

export const setEntries = (git: Git, entries: ReadonlyArray<Entry>): Step<unknown> =>
  git.updateIndex(
    ["--index-info"],
    entries.map(({ name, mode, object }) => `${mode} ${object}\t${name}`),
  );

/** The tree of `base` with these entries set or removed. */
export const treeWith = (root: string, base: string, entries: ReadonlyArray<Entry>): Step<string> =>
  withScratch(
    Effect.fnUntraced(function* (scratch) {
      const git = new Git(root, join(scratch, "index"));
      yield* git.text("read-tree", base);
      yield* setEntries(git, entries);
      return yield* git.text("write-tree");
    }),
  );
