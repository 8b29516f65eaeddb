// Keeps the user's uncommitted work in their files and out of their repository. A `git reset` or a `git revert` takes
// it out of the child's files, and applying the difference would then take it out of the user's.

import { hash } from "node:crypto";
import * as Effect from "effect/Effect";
import type { Folder } from "../../services/schemas/work.ts";
import { isBinary, withEndsByLine, withLf } from "../system/line-ends.ts";
import { Git, parentsOf, type RawName, readable } from "./git.ts";
import { followStep } from "./hunks.ts";
import type { Workbench } from "./store.ts";
import type { Step } from "./system.ts";
import {
  addedLines,
  byName,
  type Difference,
  differences,
  type Entry,
  isAbsent,
  isFile,
  loadContents,
  MODES,
  renames,
  treeOf,
} from "./trees.ts";
import { CHILD_LABEL, mergeBytes, USER_LABEL } from "./versions.ts";

/** Less text than this, such as `return None`, is the same by chance. */
const SHORTEST_QUOTE = 12;
/** Git's search slows down with each line. Those beyond this many count as the drafts' own. */
const MOST_LINES_SEARCHED = 500;

/** Says whether git may have put this committed version, or its absence, in the place of a draft. */
type WasReset = (committed: Entry, draft: Entry) => Effect.Effect<boolean>;

/** A file with uncommitted work that the child has changed. `now` has another name if the child moved it. */
interface Drafted {
  readonly before: Entry;
  readonly now: Difference;
}

/** After a reset, a moved file is more like the commit's than the snapshot's, so both are compared. */
const followMoves = Effect.fnUntraced(function* (
  git: Git,
  { head, base }: Folder,
  tree: string,
  drafted: ReadonlyArray<Difference>,
  changes: ReadonlyMap<RawName, Difference>,
) {
  const found = yield* Effect.forEach(drafted.some(isAbsent) ? [head, base] : [], (from) => renames(git, from, tree));
  const moves = new Map(found.flatMap((moved) => [...moved]));
  return drafted.map((change): Drafted => {
    const target = changes.get(moves.get(change.name) ?? "");
    return { before: change.before, now: target && isAbsent(target.before) ? target : change };
  });
});

/** A line that is new beside both the snapshot and the commit was put there by the child, and not by a reset. */
const linesOfTheChild = Effect.fnUntraced(function* (git: Git, { head, base }: Folder, tree: string) {
  const sinceHead = new Set((yield* addedLines(git, [head, tree])).map(({ object, text }) => object + text));
  const sinceBase = yield* addedLines(git, [base, tree]);
  return new Set(sinceBase.filter(({ object, text }) => sinceHead.has(object + text)).map(({ text }) => text));
});

/** A filter or line ends make a file's bytes differ from the commit's also where the user has changed nothing. */
const asCheckedOut = (root: string, name: RawName, { object }: Entry): Step<Buffer> =>
  Effect.map(new Git(root).run(["cat-file", "--filters", `--path=${readable(name)}`, object]), ({ output }) => output);

/** Whether `git status` would show these bytes as a change to the committed file. */
const differsForGit = (root: string, { name, object }: Entry, bytes: Buffer): Step<boolean> =>
  Effect.map(new Git(root).text(["hash-object", `--path=${readable(name)}`, "--stdin"], bytes), (id) => id !== object);

/**
 * The child's text with the parts of the draft that it only took away. A child that could no longer see the draft
 * cannot have meant to replace it, so that is a conflict. One that kept a part of it could.
 */
const redoDraft = Effect.fnUntraced(function* (
  bench: Workbench,
  root: string,
  name: RawName,
  [committed, draft, theirs]: readonly [Buffer, Buffer, Buffer],
  movedLines: ReadonlySet<string>,
  isUnseen: boolean,
) {
  const { fates, redone } = yield* followStep(bench, [committed, draft, theirs], movedLines);
  if (!isUnseen) return fates.has("kept") ? theirs : redone;
  if (!fates.has("replaced")) return redone;
  const options = { root, labels: [CHILD_LABEL, USER_LABEL] } as const;
  return (yield* mergeBytes(bench.scratch, options, name, "set", [committed, theirs, draft])).bytes ?? draft;
});

/** Whether a change brings back the committed mode of a file that the user has made a program, or the reverse. */
const undoesMode = ({ mode, before }: Difference, uncommitted: Difference | undefined): boolean =>
  mode !== before.mode && mode === uncommitted?.before.mode && isFile(before) && isFile(uncommitted.before);

const isEmptyFile = (object: string): boolean => ["sha1", "sha256"].some((kind) => hash(kind, "blob 0\0") === object);

/** Tells the entries that must stay out of the user's repository: a draft, a copy of one, or a file of a submodule. */
function privacyRule(uncommitted: ReadonlyMap<RawName, Difference>, withDraft: ReadonlySet<RawName>) {
  const edited = [...uncommitted.values()].filter((entry) => !isAbsent(entry) && entry.object !== entry.before.object);
  const drafts = new Set(edited.map(({ object }) => object));
  return ({ name, object }: Entry): boolean =>
    withDraft.has(name) ||
    (drafts.has(object) && !isEmptyFile(object)) ||
    parentsOf(name).some((folder) => uncommitted.get(folder)?.before.mode === MODES.submodule);
}

/** Gives the changes without what only takes a draft away, and the names of the files in which something did. */
export const keepDrafts = Effect.fnUntraced(function* (
  bench: Workbench,
  root: string,
  folder: Folder,
  tree: string,
  all: ReadonlyArray<Difference>,
  wasReset: WasReset,
) {
  const { git } = bench;
  const uncommitted = byName(all.length > 0 ? yield* differences(git, folder.head, folder.base) : []);
  const changes = byName(all);
  const draftsKept: RawName[] = [];
  for (const change of all.filter((change) => undoesMode(change, uncommitted.get(change.name)))) {
    draftsKept.push(change.name);
    if (change.object === change.before.object) changes.delete(change.name);
    else changes.set(change.name, { ...change, mode: change.before.mode });
  }
  const drafted = yield* followMoves(
    git,
    folder,
    tree,
    [...changes.values()].filter(({ name }) => uncommitted.has(name)),
    changes,
  );
  const contentOf = yield* loadContents(
    git,
    drafted.flatMap(({ before, now }) => [before, now]),
  );
  const movedLines = yield* Effect.cached(linesOfTheChild(git, folder, tree));
  const withDraft = new Set<RawName>();
  for (const { before, now } of drafted) {
    const { name } = before;
    // The user has moved the file, and the child has moved it back.
    const isMovedBack = now.name !== name && uncommitted.has(now.name);
    const inHead = uncommitted.get(isMovedBack ? now.name : name)?.before;
    const isTracked = inHead && !isAbsent(inHead) && inHead.mode !== MODES.submodule;
    const committed = isTracked ? yield* asCheckedOut(root, name, inHead) : undefined;
    const isCommitted = (entry: Entry): boolean =>
      committed ? !isAbsent(entry) && withLf(committed).equals(withLf(contentOf(entry))) : isAbsent(entry);
    const [draft, theirs] = [contentOf(before), contentOf(now)];
    const keep = Effect.fnUntraced(function* (kept: Difference, bytes: Buffer) {
      draftsKept.push(name);
      changes.delete(now.name);
      if (kept.name === name && bytes.equals(draft)) changes.delete(name);
      else changes.set(kept.name, { ...kept, object: yield* git.text(["hash-object", "-w", "--stdin"], bytes) });
    });
    if (isCommitted(before) && !isMovedBack) {
      // The user may have changed only the line ends.
      const ended = !isTracked || !isFile(now) ? theirs : isCommitted(now) ? draft : withEndsByLine(draft, theirs);
      if (
        isTracked &&
        !ended.equals(theirs) &&
        (yield* wasReset(inHead, before)) &&
        (yield* differsForGit(root, inHead, draft))
      )
        yield* keep(now, ended);
      continue;
    }
    withDraft.add(name).add(now.name);

    const isUnseen =
      !!inHead &&
      (isTracked || now.name === name) &&
      !draft.equals(theirs) &&
      (yield* wasReset({ ...inHead, name: now.name }, before));
    const hasLines =
      (isTracked || isUnseen) && [before, now].every((entry) => isFile(entry) && !isBinary(contentOf(entry)));
    const whole = isCommitted(now) || (isUnseen && !isAbsent(before)) ? draft : theirs;
    const bytes = hasLines
      ? yield* redoDraft(bench, root, name, [committed ?? Buffer.of(), draft, theirs], yield* movedLines, isUnseen)
      : whole;
    if (!bytes.equals(theirs) || isMovedBack || (!hasLines && isCommitted(now)))
      yield* keep(isMovedBack ? { ...now, name, before } : now, bytes);
    // A reset has brought back a file that the user deleted. The child's edit to it conflicts with that.
    else if (isUnseen && isTracked && isAbsent(before) && changes.has(name))
      changes.set(name, { ...now, before: inHead });
  }
  const isPrivate = privacyRule(uncommitted, withDraft);
  return { changes: [...changes.values()], draftsKept, isPrivate, hasDrafts: uncommitted.size > 0 };
});

/** What a filter has stored, such as encrypted text, cannot be compared with the lines on disk. So they all count as new. */
const withoutFiltered = Effect.fnUntraced(function* (git: Git, root: string, { head, base }: Folder) {
  const changed = (yield* differences(git, head, base)).filter(({ before }) => !isAbsent(before));
  const filters = yield* new Git(root).attribute(
    "filter",
    changed.map(({ name }) => name),
  );
  const filtered = changed.filter(({ name }) => filters.get(name) !== "unspecified");
  return yield* treeOf(
    git,
    filtered.map((entry) => ({ ...entry, mode: MODES.absent })),
    head,
  );
});

/**
 * The objects, in the child's files and its commits, to which it added lines that only the user's drafts have.
 * `drafted` are the states of its folder, present and former, that may have had drafts.
 */
export const findQuotes = Effect.fnUntraced(function* (
  git: Git,
  root: string,
  { head, base }: Folder,
  tree: string,
  commits: ReadonlyArray<string>,
  drafted: ReadonlyArray<Folder>,
) {
  if (drafted.length === 0) return new Set<string>();
  const inCommits = commits.length > 0 ? yield* addedLines(git, ["--stdin"], commits) : [];
  const added = [...(yield* addedLines(git, [base, tree])), ...inCommits];
  const texts = new Set(added.map(({ text }) => text));
  const inDrafts = yield* Effect.forEach(drafted, (then) =>
    Effect.flatMap(withoutFiltered(git, root, then), (committed) =>
      addedLines(git, [committed, then.base], [], (text) => texts.has(text)),
    ),
  );
  const shared = new Set(inDrafts.flat().map(({ text }) => text));
  if (shared.size === 0) return new Set<string>();
  const patterns = [...shared].slice(0, MOST_LINES_SEARCHED).join("\n");
  const search = ["grep", "--no-color", "--no-line-number", "--no-column", "-IhFf", "-", head];
  // A partial clone may lack files to search, and then every line counts as the drafts' own.
  const found = yield* git.with({ LC_ALL: "C" }).run(search, patterns, 128);
  for (const line of found.output.toString("latin1").split("\n")) shared.delete(line.trim());
  const quoted = Map.groupBy(
    added.filter(({ text }) => shared.has(text)),
    ({ object }) => object,
  );
  const isQuote = (lines: typeof added): boolean =>
    [...new Set(lines.map(({ text }) => text))].join("").length >= SHORTEST_QUOTE;
  return new Set([...quoted].filter(([, lines]) => isQuote(lines)).map(([object]) => object));
});
