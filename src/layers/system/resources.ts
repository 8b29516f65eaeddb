// Finds a child's skills and context files. A child's own Pi looks for neither.
import { readFileSync } from "node:fs";
import {
  createSyntheticSourceInfo,
  DefaultPackageManager,
  formatSkillsForPrompt,
  getAgentDir,
  loadProjectContextFiles,
  loadSkills,
  type Skill as PiSkill,
  parseArgs,
  type ResourceLoader,
  SettingsManager,
  stripFrontmatter,
} from "@earendil-works/pi-coding-agent";
import * as Arr from "effect/Array";
import type { Resources, Skill } from "../../services/schemas/resources.ts";
import { contextFileText, skillText } from "../../services/wording/child.ts";

/** What Pi puts into a system prompt. */
interface PromptResources {
  readonly contextFiles: ReturnType<typeof loadProjectContextFiles>;
  readonly skills: PiSkill[];
}

const storable = ({ name, description, filePath, baseDir, disableModelInvocation }: Skill): Skill => ({
  name,
  description,
  filePath,
  baseDir,
  disableModelInvocation,
});

/** The first skill of a name wins, as in Pi. */
export const uniqueSkills = <S extends Skill>(skills: ReadonlyArray<S>): S[] =>
  Arr.dedupeWith(skills, (a, b) => a.name === b.name);

/** What the user's own Pi has, including the skills from `--skill` and from extensions. */
export function resourcesOfUser(loader: ResourceLoader, folder: string): Resources {
  const { noSkills = false, noContextFiles = false } = parseArgs(process.argv.slice(2));
  return { folder, skills: loader.getSkills().skills.map(storable), omitted: [], noSkills, noContextFiles };
}

async function projectSkills(cwd: string): Promise<Skill[]> {
  const agentDir = getAgentDir();
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: true });
  const found = await new DefaultPackageManager({ cwd, agentDir, settingsManager }).resolve(async () => "skip");
  const skillPaths = found.skills
    .filter(({ enabled, metadata }) => enabled && metadata.scope === "project")
    .map(({ path }) => path);
  return loadSkills({ cwd, agentDir, skillPaths, includeDefaults: false }).skills.map(storable);
}

/** A child has its parent's skills wherever it works. Another folder adds its own if it is trusted, and those win. */
export async function resourcesIn(folder: string, trusted: boolean, parent: Resources): Promise<Resources> {
  const added = trusted && folder !== parent.folder && !parent.noSkills ? await projectSkills(folder) : [];
  return { ...parent, folder, skills: added.length > 0 ? uniqueSkills([...added, ...parent.skills]) : parent.skills };
}

/** The context files are read anew each time, so a child gets them as they are when it starts. */
export const promptResources = ({ folder, skills, omitted, noContextFiles }: Resources): PromptResources => ({
  contextFiles:
    noContextFiles || omitted.includes("contextFiles")
      ? []
      : loadProjectContextFiles({ cwd: folder, agentDir: getAgentDir() }),
  skills: (omitted.includes("skills") ? [] : skills).map((skill) => ({
    ...skill,
    sourceInfo: createSyntheticSourceInfo(skill.filePath, { source: "parent" }),
  })),
});

/** For a child whose system prompt is not built by its own Pi. */
export const resourceTexts = ({ contextFiles, skills }: PromptResources): string[] =>
  [...contextFiles.map(contextFileText), formatSkillsForPrompt(skills).trim()].filter(Boolean);

/** What a fork needs beside the prompt that it keeps from its parent. */
export function missingTexts(child: Resources, parent: Resources): string[] {
  const [wanted, known] = [promptResources(child), promptResources(parent)];
  return resourceTexts({
    contextFiles: wanted.contextFiles.filter(({ path }) => !known.contextFiles.some((file) => file.path === path)),
    skills: wanted.skills.filter(({ filePath }) => !known.skills.some((skill) => skill.filePath === filePath)),
  });
}

/** Claude Code writes a plugin's skill as `plugin:name`, and Pi knows it as `name`. */
export function readSkill({ skills }: Resources, wanted: string): string | undefined {
  const named = (text: string): Skill | undefined =>
    skills.find(({ name }) => name.toLowerCase() === text.toLowerCase());
  const skill = named(wanted) ?? named(wanted.replace(/^.*:/, ""));
  return skill && skillText(skill, stripFrontmatter(readFileSync(skill.filePath, "utf8")).trim());
}
