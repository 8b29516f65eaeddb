import {
  createCodemodeExtension,
  createMcpExtension,
  createToolSearchExtension,
  DefaultResourceLoader,
  type ExtensionFactory,
  getAgentDir,
  type InlineExtension,
  type ResourceLoader,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { parentExclusions } from "./command-line.ts";

/** What the in-process children of one folder share: Pi's settings and skills. Like the parent's, they are read once. */
export interface Project {
  readonly settingsManager: SettingsManager;
  readonly resourceLoader: ResourceLoader;
}

const quiet = { noExtensions: true, noPromptTemplates: true, noThemes: true, packageCommandOutput: "capture" } as const;

export async function loadProject(cwd: string, projectTrusted: boolean): Promise<Project> {
  const agentDir = getAgentDir();
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted });
  const resourceLoader = new DefaultResourceLoader({
    cwd,
    agentDir,
    settingsManager,
    ...quiet,
    ...parentExclusions(),
    noContextFiles: true,
  });
  await resourceLoader.reload();
  return { settingsManager, resourceLoader };
}

/** The CLI supplies these by itself. They load only where `builtin:<name>` is asked for. */
const builtIns = (): InlineExtension[] => [
  { name: "codemode", factory: createCodemodeExtension(), builtin: true },
  { name: "tool-search", factory: createToolSearchExtension(), builtin: true },
  { name: "mcp", factory: createMcpExtension(), builtin: true },
];

/** The project's shared resources, with today's context files and extension instances of the child's own. */
export async function childResources(
  cwd: string,
  { resourceLoader: loader }: Project,
  sources: ReadonlyArray<string>,
  own: ExtensionFactory,
): Promise<ResourceLoader> {
  const child = new DefaultResourceLoader({
    cwd,
    agentDir: getAgentDir(),
    settingsManager: SettingsManager.inMemory({}, { projectTrusted: false }),
    ...quiet,
    ...parentExclusions(),
    noSkills: true,
    additionalExtensionPaths: [...sources],
    extensionFactories: [...(sources.length > 0 ? builtIns() : []), own],
    skillsOverride: (named) => ({ skills: [...loader.getSkills().skills, ...named.skills], diagnostics: [] }),
    systemPromptOverride: () => loader.getSystemPrompt(),
    appendSystemPromptOverride: () => loader.getAppendSystemPrompt(),
  });
  await child.reload();
  const [failed] = child.getExtensions().errors;
  if (failed) throw new Error(`The extension ${failed.path} did not load: ${failed.error}`);
  return child;
}
