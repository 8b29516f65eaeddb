// Which tools a child gets.
import * as Result from "effect/Result";
import type { Agent } from "../../schemas/agent.ts";
import { type Refusal, refuse } from "../../schemas/errors.ts";
import type { SettingValues } from "../../schemas/settings.ts";
import { bothLimits, limitOfRules, SAFE_BASH, type ShellLimit } from "../../shell/limit.ts";
import { listSome, quote } from "../text.ts";
import {
  fetchesWeb,
  isForReading,
  isGateway,
  isLoader,
  type ParentTool,
  type ParentTools,
  PI_TOOLS,
  READ_TOOLS,
  SEARCH_TOOLS,
  SUBAGENT_TOOLS,
  searchesWeb,
  WRITE_TOOLS,
  withinCeiling,
} from "./parent-tools.ts";

export const BUILT_IN_PROFILES: ReadonlyArray<string> = ["none", "read-only", "read-only-with-safe-bash", "full-tools"];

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

interface GrantRequest {
  /** The profile that the call names. */
  readonly profile: string | undefined;
  readonly agent: Agent | undefined;
  readonly settings: Pick<SettingValues, "defaultTools" | "toolProfiles">;
  readonly parent: ParentTools;
  /** Further bounds: a spawning child's own grant, and that of the run which this one continues. */
  readonly bounds: ReadonlyArray<Grant>;
  /** The parent's extensions that the settings or the agent name for children. */
  readonly namedExtensions: ReadonlyArray<string>;
  readonly loadsExtensions: boolean;
  readonly maySpawn: boolean;
  readonly inWorktree: boolean;
  /** Whether the model can be shown a tool. A fork that keeps its parent's tool list cannot always be. */
  canDeclare(tool: string): boolean;
}

export interface Granted extends Grant {
  readonly profile: string;
  readonly spawns: boolean;
  readonly notes: ReadonlyArray<string>;
  /** The tools of the parent's extensions that the parent can use and the child cannot. */
  readonly withheld: ReadonlyArray<string>;
}

type RequestedTools = Grant & { readonly dropped: ReadonlyArray<string> };

const toolName = (written: string): string => {
  const lower = written.replace(/\(.*/s, "").trim().toLowerCase();
  return ALIASES.get(lower) ?? lower;
};

/** Whether a written name covers a tool. `mcp__server` and `mcp__server__*` cover all of that server's. */
export function covers(written: string, tool: string): boolean {
  const name = toolName(written).replaceAll("-", "_");
  const lower = tool.toLowerCase().replaceAll("-", "_");
  if (name === "websearch") return searchesWeb(tool);
  if (name === "webfetch") return fetchesWeb(tool);
  if (name.endsWith("*")) return lower.startsWith(name.slice(0, -1));
  return lower === name || (name.startsWith("mcp__") && lower.startsWith(`${name}__`));
}

const ofExtensions = (parent: ParentTools): ParentTool[] =>
  [...parent.values()].filter(({ name }) => !PI_TOOLS.includes(name) && !SUBAGENT_TOOLS.includes(name));

const extensionTools = ({ parent }: GrantRequest, wanted: (tool: ParentTool) => boolean): string[] =>
  ofExtensions(parent)
    .filter((tool) => tool.kind !== "never" && PLAIN_NAME.test(tool.name) && wanted(tool))
    .map(({ name }) => name);

const readingTools = (request: GrantRequest): string[] => [...READ_TOOLS, ...extensionTools(request, isForReading)];

function requestedByNames(names: ReadonlyArray<string>, request: GrantRequest): RequestedTools {
  const existing = [...PI_TOOLS, SPAWN, ...extensionTools(request, () => true)];
  const tools: string[] = [];
  const dropped: string[] = [];
  const rules: string[] = [];
  for (const written of names) {
    const restriction = /\((.*?)\)?\s*$/s.exec(written)?.[1];
    const isGuessed = (tool: string): boolean => /^web(search|fetch)$/.test(toolName(written)) && tool !== written;
    const found = existing.filter(
      (tool) => covers(written, tool) && !(isGuessed(tool) && request.parent.get(tool)?.writes),
    );
    if (restriction === undefined && found.length > 0) tools.push(...found);
    else if (restriction !== undefined && toolName(written) === "bash") rules.push(restriction);
    else if (request.loadsExtensions && PLAIN_NAME.test(written) && !request.parent.has(written)) tools.push(written);
    else dropped.push(written);
  }
  const restricted = rules.length > 0 && !tools.includes("bash");
  return { tools: restricted ? [...tools, "bash"] : tools, shell: restricted ? limitOfRules(rules) : null, dropped };
}

function requestedByProfile(name: string, request: GrantRequest): RequestedTools | undefined {
  const reading = [...readingTools(request), SPAWN];
  const plain = (tools: ReadonlyArray<string>, shell: ShellLimit = null): RequestedTools => ({
    tools,
    shell,
    dropped: [],
  });
  const isForChildren = ({ name, source = "", kind, usable }: ParentTool): boolean =>
    usable && (kind === "own" || name.startsWith("mcp__") || request.namedExtensions.includes(source));
  switch (name.toLowerCase()) {
    case "none":
      return plain([]);
    case "read-only":
      return plain(reading);
    case "read-only-with-safe-bash":
      return plain([...reading, "bash"], SAFE_BASH);
    case "full-tools":
    case "*":
      return plain([...reading, ...WRITE_TOOLS, ...extensionTools(request, isForChildren)]);
  }
  const own = Object.entries(request.settings.toolProfiles).find(([key]) => key.toLowerCase() === name.toLowerCase());
  return own && requestedByNames(own[1].activeTools, request);
}

const narrow = (grant: Grant, bound: Grant): Grant => ({
  shell: bothLimits(grant.shell, bound.shell),
  tools: grant.tools.filter((tool) => bound.tools.includes(tool)),
});

/** Decides a child's tools. Every input can only take tools away from those that were requested. */
export function grantTools(request: GrantRequest): Result.Result<Granted, Refusal> {
  const { agent, parent, settings } = request;
  const profile = request.profile ?? (agent?.tools ? undefined : settings.defaultTools);
  const ofProfile = profile === undefined ? undefined : requestedByProfile(profile, request);
  if (profile !== undefined && !ofProfile) {
    const choices = listSome([...BUILT_IN_PROFILES, ...Object.keys(settings.toolProfiles)], 30);
    return Result.fail(refuse(`Unknown tool profile ${quote(profile)}. Choose from: ${choices}.`));
  }
  const agentProfile = agent?.tools?.length === 1 ? agent.tools[0] : undefined;
  const ofAgentProfile = agentProfile === undefined ? undefined : requestedByProfile(agentProfile, request);
  const ofAgent = ofAgentProfile ?? (agent?.tools && requestedByNames(agent.tools, request));
  const requested = ofAgent ?? ofProfile ?? { tools: [], shell: null, dropped: [] };
  const servers = agent?.mcpServers ?? [];
  const toolsOf = (server: string): string[] => extensionTools(request, ({ name }) => covers(`mcp__${server}`, name));

  const bounds: Grant[] = [];
  if (request.profile !== undefined && ofProfile) bounds.push(ofProfile);
  if (agent?.readOnly) bounds.push({ tools: [...readingTools(request), "bash"], shell: SAFE_BASH });
  const bounded = bounds.reduce(narrow, { ...requested, tools: [...requested.tools, ...servers.flatMap(toolsOf)] });
  const isAllowed = (tool: string): boolean => !agent?.disallowedTools.some((denied) => covers(denied, tool));
  const isPossible = (tool: string): boolean =>
    (tool === SPAWN || withinCeiling(tool, parent)) &&
    request.canDeclare(tool) &&
    request.bounds.every(({ tools }) => tools.includes(tool));
  const limited = (shell: ShellLimit): ShellLimit =>
    request.bounds.map((bound) => bound.shell).reduce(bothLimits, shell);
  // A borrowed tool may write in the parent's folder, whatever its `ctx` says. An MCP server was started there.
  const namedByAgent = [...(ofAgentProfile ? [] : (ofAgent?.tools ?? [])), ...servers.flatMap(toolsOf)];
  const unfitForWorktree = extensionTools(
    request,
    (tool) =>
      request.inWorktree && tool.kind === "borrowed" && !isForReading(tool) && !namedByAgent.includes(tool.name),
  );
  const contextTools = extensionTools(request, ({ name, kind }) => kind === "context" && isPossible(name));
  const wanted = [...new Set([...bounded.tools, ...contextTools])].filter(
    (tool) => isAllowed(tool) && !unfitForWorktree.includes(tool) && !(limited(bounded.shell) && tool === "powershell"),
  );
  const tools = wanted.filter((tool) => tool !== SPAWN && isPossible(tool));
  let shell = tools.includes("bash") ? limited(bounded.shell) : null;

  // A child that cannot have Pi's search tools searches through the parent's shell, held to safe bash.
  const lostSearch = wanted.filter((tool) => SEARCH_TOOLS.includes(tool) && !tools.includes(tool));
  const searchesByShell = lostSearch.length > 0 && isPossible("bash") && (tools.includes("bash") || isAllowed("bash"));
  if (searchesByShell && !tools.includes("bash")) {
    tools.push("bash");
    shell = limited(SAFE_BASH);
  }

  const notWorthANote = [SPAWN, "powershell", ...(searchesByShell ? lostSearch : [])];
  const inactive = wanted.filter((tool) => !tools.includes(tool) && !notWorthANote.includes(tool));
  const unknownToParent = tools.filter((tool) => !READ_TOOLS.includes(tool) && !parent.has(tool));
  const missingServers = servers.filter((server) => toolsOf(server).length === 0);
  const notes = [
    unknownToParent.length > 0 && `It has these only if its extensions bring them: ${listSome(unknownToParent, 20)}.`,
    requested.dropped.length > 0 &&
      `Dropped tools that do not exist here: ${listSome(requested.dropped.map(quote), 20)}.`,
    missingServers.length > 0 && `The parent has no MCP server ${listSome(missingServers.map(quote), 20)}.`,
    inactive.length > 0 && `Withheld, because the parent does not have them active: ${listSome(inactive, 20)}.`,
    ofAgent &&
      ofProfile?.tools.some((tool) => tool !== SPAWN && !ofAgent.tools.includes(tool)) &&
      "The agent's own tools are the limit.",
    agent &&
      !ofAgent &&
      request.profile === undefined &&
      `The agent names no tools, so it has the default profile. For more, pass tools: "full-tools" or add tools to its file.`,
    shell?.prefixes.length &&
      `Its bash runs only the named commands${shell.readOnly ? ", and only read-only ones" : ""}.`,
  ].filter((note) => typeof note === "string");
  const named = ofAgent ? (ofProfile ? undefined : ofAgentProfile && agentProfile) : profile;
  return Result.succeed({
    tools,
    shell,
    spawns: request.maySpawn && wanted.includes(SPAWN) && agent?.spawning !== false && isPossible(SPAWN),
    profile: named === "*" ? "full-tools" : (named ?? (tools.join(",") || "none")),
    notes,
    withheld: ofExtensions(parent)
      .filter(({ name, usable }) => usable && !tools.includes(name) && !isGateway(name) && !isLoader(name))
      .map(({ name }) => name),
  });
}
