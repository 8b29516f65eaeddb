// Where agent files are, and in which order they win.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { BUILT_IN } from "../../services/schemas/agent.ts";
import { AGENTS_FOLDER, CLAUDE_FOLDER } from "./trust.ts";

export interface AgentFile {
  readonly file: string;
  readonly source: string;
}

/** Follows symlinks, each folder once. A folder that cannot be read is listed, and so skipped with a reason. */
function markdownFiles(folder: string, seen: Set<string>): string[] {
  try {
    const real = realpathSync(folder);
    if (seen.has(real)) return [];
    seen.add(real);
    return readdirSync(folder, { withFileTypes: true })
      .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap((entry) => {
        const path = join(folder, entry.name);
        const isFolder = entry.isSymbolicLink()
          ? existsSync(path) && statSync(path).isDirectory()
          : entry.isDirectory();
        return isFolder ? markdownFiles(path, seen) : /\.md$/i.test(entry.name) ? [path] : [];
      });
  } catch {
    return existsSync(folder) ? [folder] : [];
  }
}

interface AgentRoots {
  /** This package's own folder. */
  readonly own: string;
  /** The trusted projects and the installed packages. In both, later ones win. */
  readonly projects: ReadonlyArray<string>;
  readonly packages: ReadonlyArray<string>;
}

/** In order of precedence. Only a file that the user wrote for Pi can replace one of the listed built-in agents. */
export function agentFiles({ own, projects, packages }: AgentRoots): AgentFile[] {
  const seen = new Set<string>();
  const under = (root: string, source: string, subfolder = ""): AgentFile[] =>
    markdownFiles(join(root, AGENTS_FOLDER, subfolder), seen).map((file) => ({ file, source }));
  const inProjects = (folder: string, source: string): AgentFile[] =>
    projects.toReversed().flatMap((project) => under(join(project, folder), source));
  // These are read first, so that the search of the folder above them passes them by.
  const claudeCodeBuiltIns = under(own, BUILT_IN, "claude-code");
  return [
    ...inProjects(CONFIG_DIR_NAME, "project"),
    ...under(getAgentDir(), "user"),
    ...under(own, BUILT_IN),
    ...inProjects(CLAUDE_FOLDER, "project's .claude"),
    ...under(join(homedir(), CLAUDE_FOLDER), "~/.claude"),
    ...claudeCodeBuiltIns,
    ...packages.toReversed().flatMap((root) => under(root, `package ${basename(root)}`)),
  ];
}
