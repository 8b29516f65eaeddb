// A guard's rules are about the user's folder and the user's files. So it is shown a child's call as the parent would
// have had to write it, and a worktree's paths as those of the checkout that it is a copy of.

import { join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as Predicate from "effect/Predicate";
import { field } from "../../services/rules/field.ts";
import { powershellQuoted, shellQuoted, withFolderReplaced } from "../../services/shell/quote.ts";
import type { Copy } from "../../services/support/parent-link.ts";
import { candidatePaths } from "../pi/internals/tool-paths.ts";
import { contentOf, isInside, realPath } from "./files.ts";

type Input = Readonly<Record<string, unknown>>;

interface Tool {
  readonly name: string;
  readonly label?: string;
  readonly parameters?: unknown;
}

export interface Folders {
  readonly parent: string;
  readonly child: string;
  /** The worktrees that the child is in, its own first. */
  readonly copies: ReadonlyArray<Copy>;
}

interface ParentView {
  readonly input: Input;
  /** The child's own input, with the changes that the guards made to the one that they were shown. */
  carryOver(judged: Input): Input;
}

type Move = readonly [from: string, to: string];

const outwards = (copies: Folders["copies"]): Move[] =>
  copies.flatMap(({ path, root }) => [...new Set([path, realPath(path)])].map((from): Move => [from, root]));

const inwards = (copies: Folders["copies"]): Move[] => copies.map(({ path, root }): Move => [root, path]).reverse();

const movePath = (path: string, moves: ReadonlyArray<Move>): string =>
  moves.reduce((moved, [from, to]) => (isInside(from, moved) ? join(to, relative(from, moved)) : moved), path);

const moveCommand = (command: string, moves: ReadonlyArray<Move>): string =>
  moves.reduce((moved, [from, to]) => withFolderReplaced(moved, from, to), command);

/** Where a path of the user's checkout is in the child's worktree. Any other path stays as it is. */
export const inWorktree = (path: string, copies: Folders["copies"]): string => movePath(path, inwards(copies));

/** One argument of a call as the guards see it, and the way back for what they make of it. */
interface Translation {
  readonly shown: unknown;
  back(rewritten: unknown): unknown;
}

/** Changes a string, or each string of a list. */
const eachText = (value: unknown, change: (text: string) => unknown): unknown =>
  Array.isArray(value) ? value.map((one) => eachText(one, change)) : Predicate.isString(value) ? change(value) : value;

async function shownPath(written: string, { child, copies }: Folders): Promise<string> {
  const [path] = await candidatePaths(written, child);
  const named = movePath(path, outwards(copies));
  if (named === path) return path;
  // A link that only the worktree has would hide from the guards which file is meant.
  const reached = movePath(realPath(path), outwards(copies));
  return realPath(named) === realPath(reached) ? named : reached;
}

async function translatePaths(value: unknown, folders: Folders): Promise<Translation> {
  const shown = eachText(value, (path) => shownPath(path, folders));
  return {
    shown: await (Array.isArray(shown) ? Promise.all(shown) : shown),
    back: (rewritten) => eachText(rewritten, (path) => inWorktree(path, folders.copies)),
  };
}

/**
 * A guard may try an edit on the file that it is shown, and refuse it or even make the part that fits. So a text that
 * the checkout's file does not have exactly once is shown as empty, which leaves the guard the path and the new text.
 */
async function translateEdits(edits: ReadonlyArray<Input>, file: string): Promise<Translation> {
  const content = (await contentOf(file)).replaceAll("\r\n", "\n");
  const fits = ({ oldText }: Input): boolean =>
    content === "" || content.split(String(oldText).replaceAll("\r\n", "\n"), 3).length === 2;
  const restored = (edit: Input, index: number): Input =>
    edit.oldText === "" ? { ...edit, oldText: edits[index]?.oldText } : edit;
  return {
    shown: edits.map((edit) => (fits(edit) ? edit : { ...edit, oldText: "" })),
    back: (rewritten) => (Array.isArray(rewritten) ? rewritten.map(restored) : rewritten),
  };
}

function translateCommand(tool: string, command: string, { parent, child, copies }: Folders): Translation {
  const folder = movePath(child, outwards(copies));
  const enter = tool === "bash" ? `cd ${shellQuoted(folder)} && ` : `Set-Location ${powershellQuoted(folder)}; `;
  const moved = moveCommand(command, outwards(copies));
  const shown = folder === parent ? moved : enter + moved;
  return {
    shown,
    back: (rewritten) =>
      String(rewritten)
        .split(shown)
        .map((added) => moveCommand(folder === parent ? added : added.replace(enter, ""), inwards(copies)))
        .join(command),
  };
}

/** An MCP server runs in the parent's folder, so its paths count from there already. */
export const isMcpTool = ({ name, label = "" }: Tool): boolean => /^mcp/i.test(name) || /^MCP\b/.test(label);

const SHELLS = ["bash", "powershell"];
const SEARCHES = ["grep", "find", "ls"];
const PATH_ARGUMENT = /^((file|dir|target|source)_?)?paths?$|^(files?|file_?name|cwd|dir|directory|folder|workdir)$/i;

/** The parameters that stand for the child's folder when a call leaves them out. */
const folderParameters = ({ name, parameters }: Tool): string[] =>
  SEARCHES.includes(name)
    ? ["path"]
    : ["cwd", "workdir"].filter((key) => field(field(parameters, "properties"), key) !== undefined);

export async function viewAsParent(tool: Tool, input: Input, folders: Folders): Promise<ParentView> {
  const translations = new Map<string, Translation>();
  if ((folders.child !== folders.parent || folders.copies.length > 0) && !isMcpTool(tool)) {
    const whole = { ...input, ...Object.fromEntries(folderParameters(tool).map((key) => [key, input[key] || "."])) };
    for (const [key, value] of Object.entries(whole)) {
      if (PATH_ARGUMENT.test(key)) translations.set(key, await translatePaths(value, folders));
      else if (key === "command" && SHELLS.includes(tool.name))
        translations.set(key, translateCommand(tool.name, String(value), folders));
    }
    if (tool.name === "edit" && folders.copies.length > 0 && Array.isArray(input.edits))
      translations.set("edits", await translateEdits(input.edits, String(translations.get("path")?.shown)));
  }
  const carried = (key: string, value: unknown): unknown => {
    const translation = translations.get(key);
    if (!translation) return value;
    return isDeepStrictEqual(value, translation.shown) ? input[key] : translation.back(value);
  };
  return {
    input: { ...input, ...Object.fromEntries([...translations].map(([key, { shown }]) => [key, shown])) },
    carryOver: (judged) =>
      Object.fromEntries(
        Object.entries(judged)
          .map(([key, value]) => [key, carried(key, value)])
          .filter(([, value]) => value !== undefined),
      ),
  };
}
