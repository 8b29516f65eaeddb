import * as Result from "effect/Result";
import type { Agent } from "../schemas/agent.ts";
import { type Refusal, refuse } from "../schemas/errors.ts";
import type { SettingValues } from "../schemas/settings.ts";
import type { ShellLimit } from "../shell/limit.ts";
import { listSome, quote } from "./text.ts";

export const READ_TOOLS: ReadonlyArray<string> = ["read", "grep", "find", "ls"];
const WRITE_TOOLS = ["bash", "powershell", "edit", "write"];

export const BUILT_IN_PROFILES: ReadonlyArray<string> = ["none", "read-only", "read-only-with-safe-bash", "full-tools"];

export const SUBAGENT_TOOLS: ReadonlyArray<string> = [
  "spawn",
  "batch",
  "list",
  "status",
  "result",
  "wait",
  "cancel",
  "clear",
  "send",
].map((name) => `subagent_${name}`);

/** Stands for all of `SUBAGENT_TOOLS` while a grant is worked out. */
const SPAWN = "subagent_spawn";

/** Other agents' names for Pi's tools. */
const ALIASES: ReadonlyMap<string, string> = new Map([
  ["glob", "find"],
  ["multiedit", "edit"],
  ["task", SPAWN],
  ["agent", SPAWN],
  ["subagent", SPAWN],
]);

/** Pi reads commas, `*` and a leading `+` or `-` in a tool list as syntax. */
const PLAIN_NAME = /^\w[\w.-]*$/;

export interface Grant {
  readonly tools: ReadonlyArray<string>;
  readonly shell: ShellLimit;
}

export interface ParentTools {
  /** The tools that it can use now. */
  readonly usable: ReadonlyArray<string>;
  /** Those that their extension declares to be read-only. */
  readonly readOnly: ReadonlyArray<string>;
  /** Every tool that it knows of, usable or not. */
  readonly known: ReadonlyArray<string>;
}

export interface GrantRequest {
  /** The profile that the call names. */
  readonly profile: string | undefined;
  readonly agent: Agent | undefined;
  readonly settings: Pick<SettingValues, "defaultTools" | "toolProfiles">;
  readonly parent: ParentTools;
  /** Further bounds: a spawning child's own grant, and that of the run which this one continues. */
  readonly bounds: ReadonlyArray<Grant>;
  readonly loadsExtensions: boolean;
  readonly maySpawn: boolean;
}

export interface Granted extends Grant {
  readonly profile: string;
  readonly spawns: boolean;
  readonly notes: ReadonlyArray<string>;
}

type Wish = Grant & { readonly dropped: ReadonlyArray<string> };

const toolName = (written: string): string => {
  const lower = written.replace(/\(.*/s, "").trim().toLowerCase();
  return ALIASES.get(lower) ?? lower;
};

/** Whether a written name covers a tool. `mcp__server` and `mcp__server__*` cover all of that server's. */
function covers(written: string, tool: string): boolean {
  const name = toolName(written);
  const lower = tool.toLowerCase();
  if (name.endsWith("*")) return lower.startsWith(name.slice(0, -1));
  return lower === name || (name.startsWith("mcp__") && lower.startsWith(`${name}__`));
}

function extensionTools({ parent, loadsExtensions }: GrantRequest, of: keyof ParentTools): string[] {
  const builtIn = [...READ_TOOLS, ...WRITE_TOOLS, ...SUBAGENT_TOOLS];
  return loadsExtensions ? parent[of].filter((tool) => !builtIn.includes(tool) && PLAIN_NAME.test(tool)) : [];
}

function wishOfNames(names: ReadonlyArray<string>, request: GrantRequest): Wish {
  const existing = [...READ_TOOLS, ...WRITE_TOOLS, SPAWN, ...extensionTools(request, "known")];
  const tools: string[] = [];
  const dropped: string[] = [];
  const prefixes: string[] = [];
  for (const written of names) {
    const restriction = /\((.*)/s.exec(written)?.[1];
    const found = existing.filter((tool) => covers(written, tool));
    if (restriction === undefined && found.length > 0) tools.push(...found);
    else if (restriction !== undefined && toolName(written) === "bash") {
      prefixes.push(...restriction.split(",").map((form) => form.replace(/:?\s*\*?\s*\)?$/, "").trim()));
    } else if (request.loadsExtensions && PLAIN_NAME.test(written)) tools.push(written);
    else dropped.push(written);
  }
  const restricted = prefixes.length > 0 && !tools.includes("bash");
  return {
    tools: restricted ? [...tools, "bash"] : tools,
    shell: restricted ? (prefixes.includes("") ? [] : [prefixes]) : null,
    dropped,
  };
}

function wishOfProfile(name: string, request: GrantRequest): Wish | undefined {
  const reading = [...READ_TOOLS, ...extensionTools(request, "readOnly"), SPAWN];
  const plain = (tools: ReadonlyArray<string>, shell: ShellLimit = null): Wish => ({ tools, shell, dropped: [] });
  switch (name.toLowerCase()) {
    case "none":
      return plain([]);
    case "read-only":
      return plain(reading);
    case "read-only-with-safe-bash":
      return plain([...reading, "bash"], []);
    case "full-tools":
    case "*":
      return plain([...reading, ...WRITE_TOOLS, ...extensionTools(request, "usable")]);
  }
  const own = Object.entries(request.settings.toolProfiles).find(([key]) => key.toLowerCase() === name.toLowerCase());
  return own && wishOfNames(own[1].activeTools, request);
}

function narrow<G extends Grant>(grant: G, bound: Grant): G {
  const shell = grant.shell || bound.shell ? [...(grant.shell ?? []), ...(bound.shell ?? [])] : null;
  return { ...grant, shell, tools: grant.tools.filter((tool) => bound.tools.includes(tool)) };
}

/**
 * Reading is always allowed, and anything else only if the parent can do it. A tool that only children load
 * could do anything, so it takes a parent that could too.
 */
const withinCeiling = (tool: string, { usable, known }: ParentTools): boolean =>
  READ_TOOLS.includes(tool) ||
  usable.includes(tool) ||
  (!WRITE_TOOLS.includes(tool) && !known.includes(tool) && usable.includes("bash"));

/** Decides a child's tools. Every input can only take tools away from the first wish. */
export function grantTools(request: GrantRequest): Result.Result<Granted, Refusal> {
  const { agent, parent, settings } = request;
  const profile = request.profile ?? (agent?.tools ? undefined : settings.defaultTools);
  const ofProfile = profile === undefined ? undefined : wishOfProfile(profile, request);
  if (profile !== undefined && !ofProfile) {
    const choices = listSome([...BUILT_IN_PROFILES, ...Object.keys(settings.toolProfiles)], 30);
    return Result.fail(refuse(`Unknown tool profile ${quote(profile)}. Choose from: ${choices}.`));
  }
  const agentProfile = agent?.tools?.length === 1 ? agent.tools[0] : undefined;
  const ofAgentProfile = agentProfile === undefined ? undefined : wishOfProfile(agentProfile, request);
  const ofAgent = ofAgentProfile ?? (agent?.tools && wishOfNames(agent.tools, request));
  const wish = ofAgent ?? ofProfile ?? { tools: [], shell: null, dropped: [] };

  const bounds = [...request.bounds];
  if (ofAgent && ofProfile) bounds.push(ofProfile);
  if (agent?.readOnly)
    bounds.push({ tools: [...READ_TOOLS, ...extensionTools(request, "readOnly"), "bash"], shell: [] });
  const { tools: bounded, shell } = bounds.reduce<Grant>(narrow, wish);
  const wanted = [...new Set(bounded)].filter(
    (tool) => !agent?.disallowedTools.some((denied) => covers(denied, tool)) && !(shell && tool === "powershell"),
  );
  const tools = wanted.filter((tool) => tool !== SPAWN && withinCeiling(tool, parent));
  const withheld = wanted.filter((tool) => !tools.includes(tool) && tool !== SPAWN && tool !== "powershell");
  const spawns = request.maySpawn && wanted.includes(SPAWN);

  const unheardOf = tools.filter((tool) => ![...READ_TOOLS, ...parent.known].includes(tool));
  const notes = [
    unheardOf.length > 0 && `It has these only if its extensions bring them: ${listSome(unheardOf, 20)}.`,
    wish.dropped.length > 0 && `Dropped tools that do not exist here: ${listSome(wish.dropped.map(quote), 20)}.`,
    withheld.length > 0 && `Withheld, because the parent does not have them active: ${listSome(withheld, 20)}.`,
    ofAgent &&
      ofProfile?.tools.some((tool) => tool !== SPAWN && !ofAgent.tools.includes(tool)) &&
      "The agent's own tools are the limit.",
    shell?.length &&
      tools.includes("bash") &&
      "Its restricted Bash runs only the named commands, and only read-only ones.",
  ].filter((note) => typeof note === "string");
  const named = ofAgent ? (ofProfile ? undefined : ofAgentProfile && agentProfile) : profile;
  return Result.succeed({
    tools,
    shell: tools.includes("bash") ? shell : null,
    spawns,
    profile: named === "*" ? "full-tools" : (named ?? (tools.join(",") || "none")),
    notes,
  });
}
