// A tool that replaces one of Pi's often keeps the folder that it was loaded in, whatever its `ctx` says. So a call
// from a child in another folder spells that folder out.
import { join, relative } from "node:path";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { PI_TOOLS } from "../../services/rules/parent-tools.ts";
import { ChildError } from "../../services/schemas/errors.ts";
import type { OpenWork } from "../../services/schemas/work.ts";
import { isInside } from "../files.ts";
import { placesOf } from "../pi-internals/tool-paths.ts";
import type { ParentLink, ToolCall } from "./link.ts";

const bashQuoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;
const powershellQuoted = (text: string): string => `'${text.replace(/['‘’‚‛]/g, "$&$&")}'`;

export interface Folders {
  readonly parent: string;
  readonly child: string;
}

/** The input and the `ctx.cwd` with which a replacement works in the child's folder, whether it heeds `cwd` or not. */
export async function aimAtChildFolder(
  { name, input }: Pick<ToolCall, "name" | "input">,
  { parent, child }: Folders,
  env: () => Readonly<Record<string, string>>,
): Promise<{ readonly input: ToolCall["input"]; readonly cwd: string }> {
  if (!PI_TOOLS.includes(name)) return { input, cwd: child };
  if (typeof input.command !== "string") {
    const path = child === parent ? input.path : (await placesOf(String(input.path ?? "."), child))[0];
    return { input: path === undefined ? input : { ...input, path }, cwd: child };
  }
  // A remote shell has the parent's folder under another path, so a folder inside it is named relative to that.
  const [cwd, way] = isInside(parent, child) ? [parent, `./${relative(parent, child)}`] : [child, child];
  const steps =
    name === "bash"
      ? [
          ...(child === parent ? [] : [`cd ${bashQuoted(way)} || exit`]),
          ...Object.entries(env()).map(([variable, value]) => `export ${variable}=${bashQuoted(value)}`),
        ]
      : [`Set-Location -ErrorAction Stop -LiteralPath ${powershellQuoted(way)}`];
  // A remote shell runs this after `cd … &&`, and the braces keep all of it from running if that fails.
  const command = [...steps, input.command].join("\n");
  return { input: { ...input, command: name === "bash" ? `{ ${command}\n\n}` : command }, cwd };
}

/** A worktree is a local folder. Tools that work on another machine would write there, where nothing is saved. */
export function requireReach(
  link: ParentLink,
  parent: AgentSession,
  work: OpenWork,
  borrowed: ReadonlyArray<string>,
): Effect.Effect<void, ChildError> {
  const name = ["read", "bash"].find((tool) => borrowed.includes(tool));
  if (!name) return Effect.void;
  const marker = join(work.path, ".git");
  const input = name === "read" ? { path: marker } : { command: `test -e ${bashQuoted(marker)}` };
  const look = (signal: AbortSignal): ReturnType<ParentLink["execute"]> =>
    link.execute(
      { name, id: "worktree", input, signal, onUpdate() {} },
      parent.extensionRunner.createToolContext("worktree", signal),
    );
  const message = `The ${name} tool comes from an extension, and cannot see the worktree at ${work.path}. Spawn it without one.`;
  return Effect.tryPromise(look).pipe(
    Effect.filterOrFail(({ isError }) => !isError),
    Effect.mapBoth({ onSuccess: () => {}, onFailure: (cause) => new ChildError({ message, cause }) }),
  );
}
