import { execFile } from "node:child_process";
import { join } from "node:path";
import { getAgentDir, VERSION } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { Agents } from "../../services/agents.ts";
import { DEFAULT_SETTINGS } from "../../services/schemas/settings.ts";
import { Settings } from "../../services/settings.ts";

const MOST_LISTED = 100;

/** Pi looks in its own `bin` folder first, and then on the PATH. */
const programLine = (tool: string, name: string, ...aliases: string[]): Effect.Effect<string> =>
  Effect.firstSuccessOf(
    [join(getAgentDir(), "bin", name), name, ...aliases].map((program) =>
      Effect.callback<string, string>((resume) => {
        execFile(program, ["--version"], { timeout: 2000 }, (error, out) =>
          resume(error ? Effect.fail(error.message) : Effect.succeed(`${name}: ${out.split("\n")[0]}`)),
        );
      }),
    ),
  ).pipe(Effect.orElseSucceed(() => `${name}: missing. The ${tool} tool needs it, and Pi cannot fetch it offline.`));

function section(title: string, lines: ReadonlyArray<string>): string[] {
  const more = lines.length > MOST_LISTED ? [`and ${lines.length - MOST_LISTED} more`] : [];
  return [
    "",
    title,
    ...(lines.length > 0 ? [...lines.slice(0, MOST_LISTED), ...more] : ["none"]).map((line) => `  ${line}`),
  ];
}

export const diagnostics: Effect.Effect<string, never, Settings | Agents> = Effect.gen(function* () {
  const configuration = yield* (yield* Settings).load();
  const { values, sources, problems, folders, trusted } = configuration;
  const { agents, skipped } = yield* (yield* Agents).roster(configuration);
  const { toolProfiles, ...plain } = { ...DEFAULT_SETTINGS, defaultModel: null, maxCostUsd: null, ...values };
  const profiles = Object.entries(toolProfiles).map(
    ([name, { activeTools }]) => [`toolProfiles.${name}`, activeTools] as const,
  );
  return [
    ...section(
      "Settings",
      [...Object.entries(plain), ...profiles].map(
        ([key, value]) =>
          `${key}: ${value === null ? "not set" : JSON.stringify(value)} (${sources.get(key) ?? "default"})`,
      ),
    ),
    ...section(
      `Agents (${agents.size})`,
      [...agents.values()].map(({ name, hidden, file }) => `${name}${hidden ? " (hidden)" : ""}: ${file}`),
    ),
    ...section(
      "Skipped agent files",
      skipped.map(({ file, reason }) => `${file}: ${reason}`),
    ),
    ...section("Machine and trust", [
      `Pi ${VERSION} on ${process.platform}, Node ${process.versions.node}`,
      yield* programLine("grep", "rg"),
      yield* programLine("find", "fd", "fdfind"),
      `Project files: ${trusted ? "trusted" : "none that are trusted"}`,
      `Reading from: ${folders.join(", ")}`,
    ]),
    ...section("Problems", problems),
  ]
    .join("\n")
    .trim();
});
