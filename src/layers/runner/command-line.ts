import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { getPackageDir, parseArgs } from "@earendil-works/pi-coding-agent";
import { splitName } from "../../services/rules/models.ts";
import type { Plan } from "../../services/schemas/plan.ts";
import { excludedTools } from "./driver.ts";

/** Tells this package that it runs inside a child. Pi refuses a flag that no extension has registered. */
export const LEVELS_FLAG = "subagent-levels";

/** They describe the parent's session to the commands that it runs. */
export const NO_PARENT_VARIABLES = {
  PI_SESSION_ID: undefined,
  PI_SESSION_FILE: undefined,
  PI_PROVIDER: undefined,
  PI_MODEL: undefined,
  PI_REASONING_LEVEL: undefined,
};

/** What the user kept from the parent is kept from its children. */
export function parentExclusions(): { readonly noSkills: boolean; readonly noContextFiles: boolean } {
  const { noSkills = false, noContextFiles = false } = parseArgs(process.argv.slice(2));
  return { noSkills, noContextFiles };
}

/** The arguments after `process.execPath` that start the parent's own build. A compiled Pi is that executable. */
function ownBuild(): string[] {
  if (!/^(node(js)?|bun)[\d.-]*(\.exe)?$/i.test(basename(process.execPath))) return [];
  const cli = join(getPackageDir(), "dist", "bundle", "cli.js");
  return existsSync(cli) ? [cli] : process.argv.slice(1, 2);
}

/** All but the session. No text from a prompt, label or agent file is among them. */
export function childArguments(plan: Plan, entry: string): string[] {
  const { facts, brief } = plan;
  const { provider, id } = splitName(facts.model);
  const { noSkills, noContextFiles } = parentExclusions();
  return [
    ...ownBuild(),
    ...["--mode", "rpc", "--no-extensions", "--no-prompt-templates", "--no-themes"],
    // Ours loads last, so that it checks a command after any other extension has changed it.
    ...[...brief.extensions, entry].flatMap((source) => ["--extension", source]),
    brief.trusted ? "--approve" : "--no-approve",
    ...["--provider", provider, "--model", id, "--thinking", facts.thinking],
    ...(facts.activeTools.length > 0 ? ["--tools", facts.activeTools.join(",")] : ["--no-tools"]),
    ...excludedTools(plan).flatMap((pattern) => ["--exclude-tools", pattern]),
    ...(noSkills ? ["--no-skills"] : []),
    ...(noContextFiles ? ["--no-context-files"] : []),
    `--${LEVELS_FLAG}=${brief.levels}`,
  ];
}
