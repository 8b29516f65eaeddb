// The user's extensions, as far as children get them.

import { basename, dirname, extname, join } from "node:path";
import type { AgentSession, Extension } from "@earendil-works/pi-coding-agent";
import * as Result from "effect/Result";
import {
  classifyExtension,
  declaresWrites,
  type LentExtension,
  presentsAsRedactor,
  SHARED_HOOKS,
  speaksOfRedacting,
} from "../../services/rules/plan/extensions.ts";
import { isIndirect, type ParentTools, PI_TOOLS, parentToolsOf } from "../../services/rules/plan/parent-tools.ts";
import { loadedExtensions } from "../pi/internals/handlers.ts";
import { isInside, readText, realPath } from "../system/files.ts";
import { canLoadTwice } from "./module-state.ts";

export const isBuiltIn = (path: string): boolean => path.startsWith("builtin:");

/** The names by which `excludeExtensions` can mean an extension: its path, its file or folder, and its package. */
export function namesOf({ path, sourceInfo }: Extension): string[] {
  const stem = basename(path, extname(path));
  const source = sourceInfo.origin === "package" ? sourceInfo.source.replace(/(?<=.[^:])@[^/]*$/, "") : path;
  const own = stem === "index" ? [basename(dirname(path))] : [stem, basename(path)];
  return [path, ...own, sourceInfo.source, source, source.replace(/^\w+:/, ""), basename(source)];
}

/** Its package, or else its file or folder. */
export function shortNameOf(extension: Extension): string {
  const [path = "", own = path, ...rest] = namesOf(extension);
  return extension.sourceInfo.origin === "package" ? (rest.at(-1) ?? own) : own;
}

/** Whether a path is an extension's file, or a folder that holds it. */
export const holdsExtension = (source: string, { path, resolvedPath }: LentExtension): boolean =>
  isBuiltIn(source) || isBuiltIn(path) ? source === path : isInside(realPath(source), realPath(resolvedPath));

export function lentExtensions(session: AgentSession, excluded: ReadonlyArray<string>): Extension[] {
  if (excluded.includes("*")) return [];
  const unwanted = excluded.map((name) => name.toLowerCase());
  const isExcluded = (extension: Extension): boolean =>
    namesOf(extension).some((name) => unwanted.includes(name.toLowerCase()));
  return loadedExtensions(session).filter(
    (extension) => !extension.tools.has("subagent_spawn") && !(unwanted.length > 0 && isExcluded(extension)),
  );
}

/** The source of a loaded extension is read only once. */
const instanceKinds = new WeakMap<Extension, LentExtension["instance"]>();

function instanceKindOf(extension: Extension): LentExtension["instance"] {
  const kind = instanceKinds.get(extension) ?? (canLoadTwice(extension.resolvedPath) ? "in-process" : "process");
  instanceKinds.set(extension, kind);
  return kind;
}

export const classify = ({ handlers, tools }: Extension): ReturnType<typeof classifyExtension> =>
  classifyExtension(
    (hook) => handlers.has(hook),
    [...tools.values()].map(({ definition }) => definition),
  );

export const isPruner = (extension: Extension): boolean => Object.values(classify(extension).tools).includes("context");

/** What it says of itself: a package in its description, and a loose file in its source. */
function aboutOf({ resolvedPath, sourceInfo: { origin, baseDir = "" } }: Extension): string {
  const described = (): string => String(JSON.parse(readText(join(baseDir, "package.json"))).description);
  return Result.getOrElse(Result.try(origin === "package" ? described : () => readText(resolvedPath)), () => "");
}

const speaksOfIt = new WeakMap<Extension, boolean>();

export function isNamedRedactor(extension: Extension): boolean {
  const commands = [...extension.commands.values()];
  // The folders above it are not its name.
  const names = [...namesOf(extension).map((name) => basename(name)), ...commands.map(({ name }) => name)];
  const descriptions = commands.map(({ description = "" }) => description);
  return (
    presentsAsRedactor(names, descriptions) ||
    speaksOfIt.getOrInsertComputed(extension, () => !isPruner(extension) && speaksOfRedacting(aboutOf(extension)))
  );
}

export const describeExtensions = (session: AgentSession, excluded: ReadonlyArray<string>): LentExtension[] =>
  lentExtensions(session, excluded).map((extension) => {
    const { path, resolvedPath, handlers } = extension;
    const { needsInstance, tools } = classify(extension);
    const sharedHooks = SHARED_HOOKS.filter((hook) => handlers.has(hook));
    return { path, resolvedPath, sharedHooks, tools, instance: needsInstance ? instanceKindOf(extension) : "none" };
  });

/**
 * A session's tools now. Where an extension that is left out replaces one of Pi's, a child gets Pi's own. `described`
 * tells which extension each is from, which a session that is itself a child cannot see.
 */
export function toolsOf(
  session: AgentSession,
  excluded: ReadonlyArray<string>,
  described: ReadonlyArray<LentExtension> = [],
): ParentTools {
  const active = session.getActiveToolNames();
  const lent = excluded.length > 0 ? lentExtensions(session, excluded).map(({ path }) => path) : undefined;
  return parentToolsOf(
    session.getAllTools().flatMap((tool) => {
      const { name, exposure, annotations, sourceInfo } = tool;
      const { path } = sourceInfo;
      const isLent = lent?.includes(path) ?? true;
      const isPis = PI_TOOLS.includes(name) && (!isLent || isBuiltIn(path) || path.startsWith("<sdk:"));
      if (!(isLent || isPis)) return [];
      const from = described.find(({ tools }) => Object.hasOwn(tools, name));
      return {
        name,
        source: isPis ? undefined : (from?.path ?? path),
        kind: PI_TOOLS.includes(name) ? "borrowed" : (from?.tools[name] ?? "own"),
        active: active.includes(name),
        indirect: isIndirect(tool),
        hidden: exposure === "hidden",
        readOnly: annotations?.readOnlyHint === true,
        writes: declaresWrites(tool),
      };
    }),
  );
}
