// What the parent's tools are, and which of them a child may be given.
import { LOADER_TOOLS } from "../run/conversation.ts";
import type { ToolKind } from "./extensions.ts";

export const SEARCH_TOOLS: ReadonlyArray<string> = ["grep", "find", "ls"];
export const READ_TOOLS: ReadonlyArray<string> = ["read", ...SEARCH_TOOLS];
export const WRITE_TOOLS: ReadonlyArray<string> = ["bash", "powershell", "edit", "write"];
export const PI_TOOLS: ReadonlyArray<string> = [...READ_TOOLS, ...WRITE_TOOLS];

export const SUBAGENT_TOOLS: ReadonlyArray<string> = "spawn batch list status result wait cancel clear send apply"
  .split(" ")
  .map((name) => `subagent_${name}`);

/** It works on the tools of the session that loaded it, so a child loads its own. */
export const CODEMODE = "codemode";

/** The tools through which a model reaches tools that it is not shown. */
export const isGateway = (tool: string): boolean => tool === CODEMODE || LOADER_TOOLS.includes(tool);

/** Whether other tools can call a tool that is not active. */
export const isIndirect = ({ exposure }: { readonly exposure?: string }): boolean =>
  exposure === "codemode" || exposure === "deferred";

/** One tool of the parent, as Pi lists it. */
interface ToolFacts {
  readonly name: string;
  /** The extension that brings it. Pi's own tools have none. */
  readonly source: string | undefined;
  readonly kind: ToolKind;
  readonly active: boolean;
  /** Callable without being active, as MCP tools are through codemode. */
  readonly indirect: boolean;
  /** Withdrawn by its extension. */
  readonly hidden: boolean;
  /** What its annotations say. Most tools say neither. */
  readonly readOnly: boolean;
  readonly writes: boolean;
}

export interface ParentTool extends Omit<ToolFacts, "active"> {
  /** Whether the parent can use it now, or could by asking its extension for it. */
  readonly usable: boolean;
}

export type ParentTools = ReadonlyMap<string, ParentTool>;

// Web extensions rarely declare their tools read-only, so the common ones are known by name.
const SEARCHES = /^(web_?search|search_web|(brave|exa|tavily|kagi|google|searxng)_(web_)?search|web_search_\w+)$/;
const FETCHES = /^(web_?fetch|fetch_(content|url|page)|(read|get)_(url|web_?page)|web_(read|fetch_\w+)|url_fetch)$/;
const WEB_HELPERS = /^(get_search_content|source_check|code_search)$/;

const webName = (tool: string): string =>
  tool
    .toLowerCase()
    .replace(/^mcp__.*__/, "")
    .replaceAll("-", "_");

export const searchesWeb = (tool: string): boolean => SEARCHES.test(webName(tool)) || WEB_HELPERS.test(tool);
export const fetchesWeb = (tool: string): boolean =>
  FETCHES.test(webName(tool)) || /^(mcp__fetch__fetch|get_search_content)$/.test(tool);
export const isWebTool = (tool: string): boolean => searchesWeb(tool) || fetchesWeb(tool);

/** Whether the read-only profiles have a tool of an extension. */
export const isForReading = ({ name, kind, usable, readOnly, writes }: ParentTool): boolean =>
  usable && kind !== "never" && (readOnly || (isWebTool(name) && !writes));

export const isLoader = (name: string): boolean =>
  LOADER_TOOLS.includes(name) || /(^|_)(enable|activate)(_|$)/.test(name);

/**
 * An extension that activates its tools on demand offers only a loader until then. Once any other of its tools is
 * active, one that is not was switched off by the user.
 */
export function parentToolsOf(tools: ReadonlyArray<ToolFacts>): ParentTools {
  const active = Map.groupBy(
    tools.filter((tool) => tool.active),
    ({ source }) => source,
  );
  const onDemand = ({ source }: ToolFacts): boolean =>
    source !== undefined && (active.get(source)?.every(({ name }) => isLoader(name)) ?? false);
  const hasGateway = tools.some(({ name, active }) => active && (name === CODEMODE || name === "tool_search"));
  const isUsable = (tool: ToolFacts): boolean =>
    !tool.hidden && (tool.active || (tool.indirect ? hasGateway : onDemand(tool)));
  return new Map(tools.map((tool) => [tool.name, { ...tool, usable: isUsable(tool) }]));
}

/** Whether an extension has taken over reading or the shell, to sandbox them or run them elsewhere. */
const isRedirected = (parent: ParentTools): boolean =>
  ["read", "bash"].some((name) => parent.get(name)?.source !== undefined);

/**
 * Whether a child may use a tool, given the parent's tools as they are now. Pi's own reading tools need not be active
 * in a parent that can read files, unless they would go around an extension. A tool that only children load could do
 * anything, so it takes a parent that could too.
 */
export function withinCeiling(name: string, parent: ParentTools): boolean {
  const tool = parent.get(name);
  if (tool?.usable) return true;
  if (READ_TOOLS.includes(name)) {
    const canRead = ["read", "bash", "powershell"].some((reader) => parent.get(reader)?.usable);
    return canRead && !tool?.hidden && (tool?.source !== undefined || !isRedirected(parent));
  }
  return !tool && !WRITE_TOOLS.includes(name) && parent.get("bash")?.usable === true;
}
