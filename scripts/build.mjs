// Builds dist/. It also runs in a git install, under Node or Bun and without the dev dependencies.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { sourceHash } from "./source-hash.cjs";

const root = fileURLToPath(new URL("..", import.meta.url));

async function bundle(entry, options) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [entry],
    // pnpm and Bun install a workspace's dependencies in its own folder, where src/ would not find them.
    nodePaths: [join(root, "scripts", "node_modules")],
    bundle: true,
    format: "cjs",
    platform: "node",
    target: "node26",
    logLevel: "warning",
    write: false,
    ...options,
  });
  return outputFiles[0].text;
}

/** Several Pis may build at once. Renaming means that none of them reads half a file. */
function publish(name, content) {
  const path = join(root, "dist", name);
  const draft = `${path}.${process.pid}.tmp`;
  writeFileSync(draft, content);
  renameSync(draft, path);
}

const id = sourceHash(root);
const [code, settingsCode] = await Promise.all([
  bundle("src/extension/main.ts", {
    external: ["@earendil-works/*"],
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    // The bundle is a function of `require`, so that index.ts can hand it the running Pi's own packages.
    banner: {
      js: `"use strict"; exports.build = "${id}"; exports.evaluate = function (require) { const module = {};`,
    },
    footer: { js: "return module.exports; };" },
  }),
  bundle("src/services/schemas/settings.ts"),
]);

const settings = {};
new Function("module", "require", settingsCode)(settings, createRequire(import.meta.url));

mkdirSync(join(root, "dist"), { recursive: true });
publish("subagents.schema.json", `${JSON.stringify(settings.exports.settingsJsonSchema(), null, 2)}\n`);
publish("bundle.cjs", code);
// This comes last, because it says that the build is complete.
publish("build-id", id);
