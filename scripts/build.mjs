// Builds dist/. It also runs when Pi installs from git, where there are no dev dependencies.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const shared = { absWorkingDir: root, bundle: true, platform: "node", target: "node22", logLevel: "warning" };

// The bundle is a function of `require`, so that index.ts can hand it the running Pi's own packages.
await build({
  ...shared,
  entryPoints: ["src/extension/main.ts"],
  outfile: "dist/bundle.cjs",
  format: "cjs",
  external: ["@earendil-works/*"],
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  banner: { js: '"use strict"; module.exports = (require) => { const module = {};' },
  footer: { js: "return module.exports; };" },
});

const { outputFiles } = await build({
  ...shared,
  entryPoints: ["src/services/schemas/settings.ts"],
  format: "esm",
  write: false,
});
const { settingsJsonSchema } = await import(
  `data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString("base64")}`
);
writeFileSync(`${root}dist/subagents.schema.json`, `${JSON.stringify(settingsJsonSchema(), null, 2)}\n`);
