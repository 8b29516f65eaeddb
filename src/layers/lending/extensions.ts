// The user's extensions, as far as children get them.
import { basename, dirname, extname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { AgentSession, Extension } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { type ParentTools, PI_TOOLS, parentToolsOf } from "../../services/rules/parent-tools.ts";
import { type Refusal, refuse } from "../../services/schemas/errors.ts";
import { isInside, realPath } from "../files.ts";
import { canRunHandlers, loadedExtensions } from "../pi-internals/handlers.ts";
import { redirectBorrowedCalls } from "../pi-internals/redirect.ts";

/** The hooks that bind children. `context_with_system` is the second half of `context`. */
export const GUARD_HOOKS: ReadonlyArray<string> = [
  ...["tool_call", "tool_result", "context", "context_with_system"],
  ...["before_provider_request", "before_provider_headers"],
];

const isBuiltIn = (path: string): boolean => path.startsWith("builtin:");

/** The names by which `excludeExtensions` can mean an extension: its path, its file or folder, and its package. */
function namesOf({ path, sourceInfo }: Extension): string[] {
  const stem = basename(path, extname(path));
  const source = sourceInfo.origin === "package" ? sourceInfo.source.replace(/(?<=.[^:])@[^/]*$/, "") : path;
  const own = stem === "index" ? [basename(dirname(path))] : [stem, basename(path)];
  return [path, ...own, sourceInfo.source, source, source.replace(/^\w+:/, ""), basename(source)];
}

/** Whether a path is an extension's file, or a folder that holds it. */
export const holdsExtension = (source: string, { path, resolvedPath }: Extension): boolean =>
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

/** A session's tools now. Where an extension that is left out replaces one of Pi's, a child gets Pi's own. */
export function toolsOf(session: AgentSession, excluded: ReadonlyArray<string>): ParentTools {
  const active = session.getActiveToolNames();
  const lent = excluded.length > 0 ? lentExtensions(session, excluded).map(({ path }) => path) : undefined;
  return parentToolsOf(
    session.getAllTools().flatMap(({ name, exposure, annotations, sourceInfo: { path } }) => {
      const isLent = lent?.includes(path) ?? true;
      const isPis = PI_TOOLS.includes(name) && (!isLent || isBuiltIn(path) || path.startsWith("<sdk:"));
      if (!(isLent || isPis)) return [];
      const indirect = exposure === "codemode" || exposure === "deferred";
      const readOnly = annotations?.readOnlyHint === true;
      const hidden = exposure === "hidden";
      return { name, source: isPis ? undefined : path, active: active.includes(name), indirect, hidden, readOnly };
    }),
  );
}

/** As long as Pi itself waits for an MCP server. */
export const CONNECT_MS = 10_000;
const deadlines = new WeakMap<Promise<unknown>, Promise<unknown>>();

/** The tools of an MCP server register when it has connected. One that hangs is waited for once, not by each child. */
export async function serversConnected(session: AgentSession): Promise<void> {
  const connecting = [...(session.resourceLoader.getExtensions().runtime.pendingNamespaces?.values() ?? [])];
  for (const { ready } of connecting.filter(({ ready }) => !deadlines.has(ready)))
    deadlines.set(ready, Promise.race([ready.catch(() => {}), sleep(CONNECT_MS, undefined, { ref: false })]));
  await Promise.all(connecting.map(({ ready }) => deadlines.get(ready)));
}

const CANNOT_BORROW =
  "This version of Pi has changed the internals through which your extensions guard subagents, and no subagent runs " +
  'unguarded. Update pi-subagent-inbox, or set "excludeExtensions": ["*"] to run subagents without your extensions.';

/** The runners on which lending is known to work. A reload makes a new one. */
const lendable = new WeakSet<AgentSession["extensionRunner"]>();

async function prepareToLend(session: AgentSession): Promise<boolean> {
  const works = (await canRunHandlers(session)) && Result.isSuccess(Result.try(() => redirectBorrowedCalls(session)));
  if (works) lendable.add(session.extensionRunner);
  return works;
}

/** Succeeds if the user's guards can be made to bind a child, or if there is nothing that could guard. */
export const requireLending = Effect.fnUntraced(function* (
  session: AgentSession | undefined,
  excluded: ReadonlyArray<string>,
): Effect.fn.Return<{ readonly session: AgentSession; readonly excluded: ReadonlyArray<string> }, Refusal> {
  if (!session)
    return yield* refuse("This version of Pi hides the session that subagents need. Update pi-subagent-inbox.");
  const works = lendable.has(session.extensionRunner) || (yield* Effect.promise(() => prepareToLend(session)));
  if (works) return { session, excluded };
  const others = session.extensionRunner.getExtensionPaths().filter((path) => !isBuiltIn(path)).length - 1;
  return others > 0 && !excluded.includes("*") ? yield* refuse(CANNOT_BORROW) : { session, excluded: ["*"] };
});
