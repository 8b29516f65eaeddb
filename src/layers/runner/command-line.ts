import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { getPackageDir, parseArgs } from "@earendil-works/pi-coding-agent";
import type { Plan } from "../../services/schemas/plan.ts";
import { excludedTools, extensionsToLoad } from "./driver.ts";

/** Tells this package that it runs inside a child. Pi refuses a flag that no extension has registered. */
export const LEVELS_FLAG = "subagent-levels";

/** This package registers it in a child process once it has read its configuration and set its guards. */
export const READY_COMMAND = "subagent-child-ready";

/** Names the build that the parent runs. After an update, a child process would load another. */
export const BUILD_VARIABLE = "PI_SUBAGENT_PARENT_BUILD";

/** A child process starts on this model, and learns of its real one from its parent. */
export const STAND_IN_MODEL = { provider: "subagent-parent", id: "stand-in" } as const;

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

/** No text from a prompt, label or agent file is among them. */
export function childArguments(plan: Plan, transcript: string | undefined, entry: string): string[] {
  const { config } = plan;
  const { noSkills, noContextFiles } = parentExclusions();
  return [
    ...ownBuild(),
    // Offline, Pi does not refresh its model catalogue, and with it a login that stopping the child could lose.
    ...["--mode", "rpc", "--offline", "--no-extensions", "--no-prompt-templates", "--no-themes"],
    // Ours loads last, so that it checks a command after any other extension has changed it.
    ...[...extensionsToLoad(plan), entry].flatMap((source) => ["--extension", source]),
    config.trusted ? "--approve" : "--no-approve",
    ...["--provider", STAND_IN_MODEL.provider, "--model", STAND_IN_MODEL.id],
    ...(transcript ? ["--session", transcript] : ["--no-session"]),
    ...(config.tools.length > 0 ? ["--tools", config.tools.join(",")] : ["--no-tools"]),
    ...excludedTools(plan).flatMap((pattern) => ["--exclude-tools", pattern]),
    ...(noSkills ? ["--no-skills"] : []),
    ...(noContextFiles ? ["--no-context-files"] : []),
    `--${LEVELS_FLAG}=${config.levels}`,
  ];
}
